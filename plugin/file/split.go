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
	// More than fewTasks a channel are made only to keep each as short as shortSplit.
	fewTasks   = 32
	shortSplit = 4 << 20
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
	tasks := min(int64(want), max(fewTasks*int64(s.env.Channels), total/shortSplit))
	target := total/max(tasks, 1) + 1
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
