package file

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/sluice-etl/sluice/internal/tempfile"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

const (
	// maxPartitions is the most folders that one task fills.
	maxPartitions = 100_000
	// maxElement is the longest name that file systems take.
	maxElement = 255
	// spillSize is how many bytes of waiting records are held in memory.
	spillSize = 4 << 20
)

// A router deals the records of a task to their partitions. The first partitions are written
// as their records come. To bound memory and connections, the records of the others wait
// in a temporary file until the task commits.
type router struct {
	tx      *tx
	keys    []string
	maxOpen int

	byFolder map[string]*partition
	all      []*partition
	touched  []*partition // by this batch
	rows     []plugin.Record
	folder   []byte
	text     []byte

	// trial finds the bad ones among the records that wait, while they can still be rejected.
	trial   driver.RecordWriter
	spill   *tempfile.File
	spilled int64
	held    int
}

type partition struct {
	folder  string
	waits   bool
	indexes []int // in this batch
	held    []byte
	spilled []driver.Range
}

func newRouter(x *tx) *router {
	r := &router{tx: x, maxOpen: 4, byFolder: map[string]*partition{}}
	if t := x.target; x.sink.volume.local && t.concatenates() && t.compression.Suffix() == "" {
		r.maxOpen = 128
	}
	for level := range x.target.folderColumns {
		r.keys = append(r.keys, x.target.folderKey(level))
	}
	return r
}

func (r *router) write(batch []plugin.Record) error {
	var bad plugin.BadRecords
	r.touched = r.touched[:0]
	for i := range batch {
		if err := r.name(&batch[i]); err != nil {
			bad.Add(i, err)
			continue
		}
		p := r.byFolder[string(r.folder)]
		if p == nil {
			if len(r.all) == maxPartitions {
				return fmt.Errorf(`there are more than %d partitions; choose columns with fewer values for "partitionBy"`, maxPartitions)
			}
			p = &partition{folder: string(r.folder), waits: len(r.all) >= r.maxOpen}
			r.byFolder[p.folder], r.all = p, append(r.all, p)
		}
		if p.indexes = append(p.indexes, i); len(p.indexes) == 1 {
			r.touched = append(r.touched, p)
		}
	}
	t := r.tx.target
	for _, p := range r.touched {
		rows := r.room(len(p.indexes))
		for n, i := range p.indexes {
			rows[n].CopyFrom(&batch[i])
			rows[n].Reshape(t.fileSchema, t.fileColumns)
		}
		var err error
		if p.waits {
			err = r.hold(p, rows)
		} else {
			err = r.tx.write(p.folder, rows)
		}
		if err := collect(&bad, err, func(n int) int { return p.indexes[n] }); err != nil {
			return err
		}
		p.indexes = p.indexes[:0]
	}
	if r.held > spillSize {
		if err := r.spillAll(); err != nil {
			return err
		}
	}
	return bad.Err()
}

func (r *router) room(n int) []plugin.Record {
	for len(r.rows) < n {
		r.rows = append(r.rows, plugin.Record{})
	}
	return r.rows[:n]
}

// name sets folder to that of rec.
func (r *router) name(rec *plugin.Record) error {
	r.folder = r.folder[:0]
	for level, column := range r.tx.target.folderColumns {
		if level > 0 {
			r.folder = append(r.folder, '/')
		}
		start := len(r.folder)
		r.folder = append(r.folder, r.keys[level]...)
		if v := rec.Get(column); v.IsNull() {
			r.folder = append(r.folder, hiveNull...)
		} else {
			r.text = v.AppendTo(r.text[:0])
			r.folder = appendEscapedName(r.folder, r.text)
		}
		if len(r.folder)-start > maxElement {
			return plugin.BadRecord(r.tx.target.table.Schema[column].Name, fmt.Errorf("the value is too long for the name of a folder, which has %d bytes at most", maxElement))
		}
	}
	return nil
}

func (r *router) hold(p *partition, rows []plugin.Record) error {
	if r.trial == nil {
		begin := r.tx.target.encoder.Begin
		if r.tx.target.encoder.BeginPart != nil {
			begin = r.tx.target.encoder.BeginPart
		}
		trial, err := begin(io.Discard)
		if err != nil {
			return err
		}
		r.trial = trial
	}
	var bad plugin.BadRecords
	if err := collect(&bad, r.trial.Write(rows), func(n int) int { return n }); err != nil {
		return err
	}
	r.held -= len(p.held)
	for n := range rows {
		if bad[n] == nil {
			p.held = r.appendRow(p.held, &rows[n])
		}
	}
	r.held += len(p.held)
	return bad.Err()
}

// appendRow appends each value as its kind, a length and its text or bytes.
func (r *router) appendRow(dst []byte, rec *plugin.Record) []byte {
	for i := range rec.Len() {
		v := rec.Get(i)
		if v.Kind() == plugin.KindBytes {
			r.text = append(r.text[:0], v.Bytes()...)
		} else {
			r.text = v.AppendTo(r.text[:0])
		}
		dst = append(binary.AppendUvarint(append(dst, byte(v.Kind())), uint64(len(r.text))), r.text...)
	}
	return dst
}

// cutRow fills rec from the start of data.
func cutRow(rec *plugin.Record, data []byte) (rest []byte, err error) {
	for i := range rec.Len() {
		kind := plugin.Kind(data[0])
		length, n := binary.Uvarint(data[1:])
		text := data[1+n:][:length]
		data = data[1+n+len(text):]
		v, ok := plugin.Value{}, true
		switch kind {
		case plugin.KindNull:
		case plugin.KindBytes:
			v = plugin.Bytes(text)
		case plugin.KindJSON:
			v = plugin.JSON(text)
		default:
			v, ok = plugin.Parse(kind, text)
		}
		if !ok {
			return nil, fmt.Errorf("%.40q is no %s", text, kind)
		}
		rec.Set(i, v)
	}
	return data, nil
}

func (r *router) spillAll() (err error) {
	if r.spill == nil {
		if r.spill, err = tempfile.New(); err != nil {
			return err
		}
	}
	for _, p := range r.all {
		if len(p.held) == 0 {
			continue
		}
		if _, err := r.spill.Write(p.held); err != nil {
			return err
		}
		p.spilled = append(p.spilled, driver.Range{Start: r.spilled, End: r.spilled + int64(len(p.held))})
		r.spilled, p.held = r.spilled+int64(len(p.held)), nil
	}
	r.held = 0
	return nil
}

// drain writes the records that have waited, one partition after another.
func (r *router) drain() error {
	defer r.close()
	var chunk []byte
	for _, p := range r.all {
		for _, part := range p.spilled {
			chunk = append(chunk[:0], make([]byte, part.End-part.Start)...)
			if _, err := r.spill.ReadAt(chunk, part.Start); err != nil {
				return err
			}
			if err := r.replay(p, chunk); err != nil {
				return err
			}
		}
		if err := errors.Join(r.replay(p, p.held), r.tx.lifetime.Err()); err != nil {
			return err
		}
		if err := r.tx.finish(p.folder); err != nil {
			return err
		}
	}
	return nil
}

func (r *router) replay(p *partition, data []byte) (err error) {
	rows := r.room(256)
	for len(data) > 0 {
		n := 0
		for ; n < len(rows) && len(data) > 0; n++ {
			rows[n].Reset(r.tx.target.fileSchema)
			if data, err = cutRow(&rows[n], data); err != nil {
				return err
			}
		}
		var bad plugin.BadRecords
		if err := collect(&bad, r.tx.write(p.folder, rows[:n]), func(n int) int { return n }); err != nil {
			return err
		}
		for _, cause := range bad {
			return fmt.Errorf("%s: %s", p.folder, cause.Error()) // It is too late to reject it.
		}
	}
	return nil
}

func (r *router) close() {
	if r.trial != nil {
		_ = r.trial.Close()
	}
	if r.spill != nil {
		_ = r.spill.Close()
	}
	r.trial, r.spill = nil, nil
}
