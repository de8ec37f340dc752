package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"modernc.org/sqlite"
)

// lookupKeys is the most keys in one statement, and enough for nearly every request.
const lookupKeys = 4

// A reader is a connection for the read that every request makes. It uses the driver directly, which spares
// the locks and allocations of database/sql. It is not safe for concurrent use.
type reader struct {
	conn    driver.Conn
	lookups []preparedQuery // lookups[n-1] takes the time and n keys
	args    [1 + lookupKeys]driver.NamedValue
	row     [2]driver.Value
}

type preparedQuery interface {
	io.Closer
	driver.StmtQueryContext
}

func openReader(dsn string) (*reader, error) {
	conn, err := new(sqlite.Driver).Open(dsn)
	if err != nil {
		return nil, err
	}
	r := &reader{conn: conn}
	for i := range r.args {
		r.args[i].Ordinal = i + 1
	}
	// Unlike IN, UNION ALL builds no temporary table.
	var selects []string
	for i := range lookupKeys {
		selects = append(selects, fmt.Sprintf("SELECT %d, record FROM entries WHERE expires > ?1 AND key = ?%d", i, i+2))
		stmt, err := conn.Prepare(strings.Join(selects, " UNION ALL "))
		if err != nil {
			return nil, errors.Join(err, r.close())
		}
		r.lookups = append(r.lookups, stmt.(preparedQuery))
	}
	return r, nil
}

func (r *reader) close() error {
	var err error
	for _, stmt := range r.lookups {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, r.conn.Close())
}

// The driver starts a goroutine to watch any context that can end, so these calls take none that can.
func (r *reader) get(keys []key) (records [][]byte, err error) {
	if len(keys) > lookupKeys {
		// One transaction takes the file's lock once for all the statements.
		tx, beginErr := r.conn.(driver.ConnBeginTx).BeginTx(context.Background(), driver.TxOptions{ReadOnly: true})
		if beginErr != nil {
			return nil, beginErr
		}
		defer func() { err = errors.Join(err, tx.Rollback()) }()
	}
	records = make([][]byte, len(keys))
	r.args[0].Value = time.Now().UnixMilli()
	for i := 0; i < len(keys) && err == nil; i += lookupKeys {
		end := min(i+lookupKeys, len(keys))
		err = r.lookup(keys[i:end], records[i:end])
	}
	return records, err
}

func (r *reader) lookup(keys []key, records [][]byte) error {
	for i := range keys {
		r.args[1+i].Value = keys[i][:]
	}
	rows, err := r.lookups[len(keys)-1].QueryContext(context.Background(), r.args[:1+len(keys)])
	if err != nil {
		return err
	}
	for err = rows.Next(r.row[:]); err == nil; err = rows.Next(r.row[:]) {
		records[r.row[0].(int64)], _ = r.row[1].([]byte)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, rows.Close())
}
