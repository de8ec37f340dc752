package reply

import "bytes"

const dataField = "data:"

type framing int

const (
	undecided framing = iota
	document
	eventStream
)

// A meter finds the usage in a reply that arrives in pieces of any size. It
// keeps only the usage objects, and decodes them once, at the end.
type meter struct {
	framing framing
	column  int  // how much of dataField the current line has matched
	ignored bool // the current line is not data
	picker
}

func (m *meter) reset() {
	*m = meter{picker: picker{object: m.object[:0], opening: m.opening[:0], latest: m.latest[:0], timings: m.timings[:0]}}
}

func (m *meter) scan(p []byte) {
	if m.framing == undecided {
		if p = bytes.TrimLeft(p, " \t\r\n"); len(p) == 0 {
			return
		}
		m.framing = eventStream
		if opensJSON(p[0]) {
			m.framing = document
		}
	}
	if m.framing == document {
		m.pick(p)
		return
	}
	for len(p) > 0 {
		line, rest, ended := bytes.Cut(p, []byte("\n"))
		if whole := ended && m.column == 0; !whole || mayHoldUsage(line) {
			m.scanLine(line)
		}
		if ended {
			m.column, m.ignored, m.position = 0, false, position{}
		}
		p = rest
	}
}

// scanLine takes the next part of the current line.
func (m *meter) scanLine(part []byte) {
	n := min(len(dataField)-m.column, len(part))
	m.ignored = m.ignored || string(part[:n]) != dataField[m.column:m.column+n]
	m.column += n
	if !m.ignored {
		m.pick(part[n:])
	}
}

// mayHoldUsage spares nearly every event a scan. It looks for the ends of the
// names "usage" and "timings", since a search is fastest from a rare byte.
func mayHoldUsage(line []byte) bool {
	if bytes.Contains(line, []byte(`gs"`)) {
		return true
	}
	for {
		_, rest, found := bytes.Cut(line, []byte(`ge"`))
		if !found {
			return false
		}
		if !bytes.HasPrefix(rest, []byte(":null")) {
			return true
		}
		line = rest
	}
}
