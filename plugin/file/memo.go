package file

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// storedVersion is the format version of memos and receipts, and so of splits.
const storedVersion = 1

// decodeStored reads a memo or a receipt.
func decodeStored(data []byte, into any) error {
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil || head.Version != storedVersion {
		return fmt.Errorf("the way that file plugins store their state has %w", plugin.ErrChanged)
	}
	return json.Unmarshal(data, into)
}

// stamp tells one content of a file from another.
func stamp(i driver.Info) string {
	text := fmt.Sprintf("%d bytes, modified %s", i.Size, i.ModTime.UTC().Format(time.RFC3339Nano))
	if i.Version != "" {
		text += ", version " + i.Version
	}
	return text
}

// A sourceMemo records which files a run was planned for.
type sourceMemo struct {
	Version int    `json:"version"`
	Count   int    `json:"count"`
	Digest  string `json:"digest"`
	// First holds the name and the stamp of the first files, to explain a change.
	First [][2]string `json:"first"`
}

func (s *source) describeFiles() sourceMemo {
	const explained = 100
	memo, digest := sourceMemo{Version: storedVersion}, sha256.New()
	for _, table := range s.tables {
		for _, f := range table.files {
			described := [2]string{f.Name, stamp(f.found.Info)}
			fmt.Fprintf(digest, "%q", described)
			if memo.Count++; memo.Count <= explained {
				memo.First = append(memo.First, described)
			}
		}
	}
	memo.Digest = hex.EncodeToString(digest.Sum(nil))
	return memo
}

func (s *source) memo() ([]byte, error) { return json.Marshal(s.describeFiles()) }

func (s *source) checkMemo() error {
	if s.env.Memo == nil {
		return nil
	}
	var then sourceMemo
	if err := decodeStored(s.env.Memo, &then); err != nil {
		return err
	}
	now := s.describeFiles()
	if now.Digest == then.Digest {
		return nil
	}
	for i, was := range then.First[:min(len(then.First), len(now.First))] {
		switch is := now.First[i]; {
		case is[0] != was[0]:
			return fmt.Errorf("the source's files have %w: there is now %s where %s was", plugin.ErrChanged, is[0], was[0])
		case is != was:
			return fmt.Errorf("%s has %w: it had %s, and has %s", is[0], plugin.ErrChanged, was[1], is[1])
		}
	}
	return fmt.Errorf("the source's files have %w: there were %d, and there are %d", plugin.ErrChanged, then.Count, now.Count)
}
