package file

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A share is the data of a split: some whole files in a row, or a range of one. The memo
// has their format version, and makes sure that the files are still the same.
type share struct {
	File  int `json:"file"`
	Files int `json:"files"`
	driver.Range
}

const (
	// smallestSplit is the size below which a second channel does not pay.
	smallestSplit = 1 << 20
	// durableSplit bounds the work that a crash can undo.
	durableSplit = 64 << 20
	// openingCost is what opening a file takes, in bytes that could have been read.
	openingCost = 16 << 10
	// positionBits holds a position within a file; the bits above count a share's files.
	positionBits  = 44
	mostFileShare = 1 << (63 - positionBits)
)

func (s *source) split(ctx context.Context, want int) ([]plugin.Split, error) {
	var total int64
	for _, table := range s.tables {
		for _, f := range table.files {
			total += f.Size + openingCost
		}
	}
	target := total/int64(max(want, 1)) + 1
	if s.env.Durable {
		target = min(target, durableSplit)
	}
	var splits []plugin.Split
	for i, table := range s.tables {
		shares, err := s.divide(ctx, table, target)
		if err != nil {
			return nil, err
		}
		for _, sh := range shares {
			data, err := json.Marshal(sh)
			if err != nil {
				return nil, err
			}
			splits = append(splits, plugin.Split{Table: i, Data: data, Label: sh.label(table), Records: sh.Records})
		}
	}
	return splits, nil
}

// divide cuts large files, and packs small ones, into shares of about target bytes.
func (s *source) divide(ctx context.Context, table *sourceTable, target int64) ([]share, error) {
	smallest := cmp.Or(s.config.smallestSplit, smallestSplit)
	var shares []share
	packed := target // the size of the last share, if it has room
	for i, f := range table.files {
		pieces := min((f.Size+openingCost+target/2)/target, f.Size/smallest)
		if pieces > 1 && f.seekable() && table.decoder.Split != nil {
			ranges, err := table.decoder.Split(ctx, &f.Input, int(pieces))
			if err != nil {
				return nil, table.explain(ctx, f, driver.Range{}, err)
			}
			for _, r := range ranges {
				shares = append(shares, share{File: i, Files: 1, Range: r})
			}
			packed = target
			continue
		}
		cost := f.Size + openingCost
		if packed+cost/2 >= target || shares[len(shares)-1].Files == mostFileShare {
			shares, packed = append(shares, share{File: i}), 0
		}
		shares[len(shares)-1].Files++
		packed += cost
	}
	if len(shares) == 0 {
		return []share{{}}, nil
	}
	return shares, nil
}

func (sh share) label(table *sourceTable) string {
	switch {
	case sh.Files == 0:
		return "no file"
	case sh.Files > 1:
		return fmt.Sprintf("%s and %d more", table.files[sh.File].Name, sh.Files-1)
	case sh.End > 0:
		return fmt.Sprintf("%s [%d, %d)", table.files[sh.File].Name, sh.Start, sh.End)
	case sh.Start > 0:
		return fmt.Sprintf("%s [%d, end)", table.files[sh.File].Name, sh.Start)
	default:
		return table.files[sh.File].Name
	}
}

func (s *source) shareOf(task plugin.Task) (*sourceTable, share, error) {
	var sh share
	table := s.tables[task.Split.Table]
	if err := json.Unmarshal(task.Split.Data, &sh); err != nil || sh.File < 0 || sh.Files < 0 || sh.File+sh.Files > len(table.files) {
		return nil, sh, fmt.Errorf("%q is no split of these files", task.Split.Data)
	}
	return table, sh, nil
}

func (s *source) read(ctx context.Context, task plugin.Task, out plugin.Sender[plugin.Record]) error {
	table, sh, err := s.shareOf(task)
	if err != nil {
		return err
	}
	sender := &fileSender{Sender: out, partitions: table.partitions}
	for i, f := range table.files[sh.File:][:sh.Files] {
		sender.file, sender.base = sh.File+i, int64(i)<<positionBits
		sender.Mark(1)
		err := table.decoder.Read(ctx, &f.Input, sh.Range, sender)
		if sender.err != nil {
			return sender.err
		}
		if err == nil && (sh.Start > 0 || sh.End > 0 || s.volume.local) {
			err = s.checkUnchanged(ctx, f)
		}
		if err != nil {
			return table.explain(ctx, f, sh.Range, err)
		}
	}
	return nil
}

// checkUnchanged notices a file that was written to or replaced while the job read it.
func (s *source) checkUnchanged(ctx context.Context, f sourceFile) error {
	if f.found.Size < 0 || s.volume.Stat == nil {
		return nil
	}
	now, err := s.volume.Stat(ctx, f.found.name)
	// Some stores list a time more or less exactly than they state it.
	sameTime := now.ModTime.Equal(f.found.ModTime) || !s.volume.local
	if err == nil && (now.Size != f.found.Size || !sameTime || now.Version != f.found.Version && now.Version != "" && f.found.Version != "") {
		return fmt.Errorf("it has %w; run the job when the file is complete", plugin.ErrChanged)
	}
	return err
}

// A fileSender tells the files of a share apart, adds the columns that their folders give,
// and keeps the engine's errors from being taken for the file's.
type fileSender struct {
	plugin.Sender[plugin.Record]
	base       int64
	file       int
	partitions *partitionReader
	slot       *plugin.Record
	err        error
}

func (f *fileSender) Mark(position int64) { f.Sender.Mark(f.base + position) }

func (f *fileSender) Next() *plugin.Record {
	f.slot = f.Sender.Next()
	return f.slot
}

func (f *fileSender) Send(rec plugin.Record) error {
	f.Next().CopyFrom(&rec)
	return f.Emit()
}

func (f *fileSender) Emit() error {
	if f.partitions != nil {
		f.partitions.complete(f.slot, f.file)
	}
	return f.note(f.Sender.Emit())
}

func (f *fileSender) Reject(raw []byte, cause error) error {
	return f.note(f.Sender.Reject(raw, cause))
}
func (f *fileSender) Flush() error { return f.note(f.Sender.Flush()) }

func (f *fileSender) note(err error) error {
	if err != nil {
		f.err = err
	}
	return err
}
