package reply

import "bytes"

// maxUsage is the size of the largest usage object that is read.
const maxUsage = 16 << 10

// A picker copies the usage objects out of JSON that arrives in pieces. Unlike a
// decoder it is handed its input, and holds on to no string however long. It
// follows the nesting, so nothing that a model wrote can pass for usage.
type picker struct {
	position
	object []byte // the one being copied

	opening []byte // the usage in Anthropic's message_start
	latest  []byte // the last usage anywhere else
	timings []byte // llama.cpp's last timings
}

// A position is where a picker is in one JSON value.
type position struct {
	depth     int  // open objects and arrays
	envelope  int  // how many of those, from the outside, may hold usage
	inMessage bool // the outermost member is "message"

	inString, escaped bool
	name              [len("response") + 1]byte // the start of the last string, which names the next value
	nameLen           int

	target *[]byte // where the object being copied belongs; nil if there is none
}

func (k *picker) pick(p []byte) {
	from := 0 // where in p the object being copied starts
	for i := 0; i < len(p); i++ {
		if k.inString {
			i += k.skipString(p[i:])
			continue
		}
		switch p[i] {
		case '"':
			k.inString, k.nameLen = true, 0
		case ',':
			k.nameLen = 0
		case '{', '[':
			if k.open() {
				from = i
			}
		case '}', ']':
			k.depth = max(k.depth-1, 0)
			k.envelope, k.nameLen = min(k.envelope, k.depth), 0
			if k.target != nil && k.depth == k.envelope {
				// An object with nothing but zeros does not replace one with counts.
				if k.keep(p[from : i+1]); len(k.object) <= maxUsage && bytes.ContainsAny(k.object, "123456789") {
					*k.target, k.object = k.object, *k.target
				}
				k.target = nil
			}
		}
	}
	if k.target != nil {
		k.keep(p[from:])
	}
}

// open enters an object or array, and reports whether it is one to copy.
func (k *picker) open() bool {
	k.depth++
	if k.depth != k.envelope+1 {
		return false
	}
	name := k.name[:k.nameLen]
	if k.depth <= 2 {
		k.inMessage = string(name) == "message"
	}
	switch string(name) {
	case "usage":
		k.target = &k.latest
		if k.inMessage {
			k.target = &k.opening
		}
	case "timings":
		k.target = &k.timings
	case "message", "response", "x_groq", "choices":
		k.envelope++
	default:
		if k.depth == 1 {
			k.envelope++
		}
	}
	k.object = k.object[:0]
	return k.target != nil
}

// keep adds to the object being copied, up to one byte more than is allowed.
func (k *picker) keep(p []byte) {
	k.object = append(k.object, p[:min(len(p), maxUsage+1-len(k.object))]...)
}

// skipString returns the index of the quote that ends the current string, or len(p).
func (k *picker) skipString(p []byte) int {
	end := 0
	for {
		quote := bytes.IndexByte(p[end:], '"')
		if quote < 0 {
			k.escaped = k.escapesNext(p[end:])
			end = len(p)
			break
		}
		k.inString = k.escapesNext(p[end : end+quote])
		k.escaped = false
		if end += quote; !k.inString {
			break
		}
		end++
	}
	k.nameLen += copy(k.name[k.nameLen:], p[:end])
	return end
}

// escapesNext reports whether the byte after text is escaped.
func (k *picker) escapesNext(text []byte) bool {
	escaped := false
	for i := len(text) - 1; i >= 0; i-- {
		if text[i] != '\\' {
			return escaped
		}
		escaped = !escaped
	}
	return escaped != k.escaped
}
