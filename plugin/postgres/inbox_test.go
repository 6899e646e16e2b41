package postgres

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

// FuzzInbox checks that rows arrive whole and the other messages untouched, however they are cut.
func FuzzInbox(f *testing.F) {
	f.Add([]byte("Tcolumns|Drow|Nnotice|D|Dlast|Cdone"), uint16(0))
	f.Add([]byte("Dlarge|Elarge too|Dmore"), uint16(40000))
	f.Fuzz(func(t *testing.T, script []byte, repeats uint16) {
		var sent, others []byte
		var rows, gotRows []string
		for message := range bytes.SplitSeq(script[:min(len(script), 64)], []byte("|")) {
			if len(message) == 0 {
				continue
			}
			body := bytes.Repeat(message[1:], 1+int(repeats))
			framed := append(binary.BigEndian.AppendUint32([]byte{message[0]}, uint32(4+len(body))), body...)
			if sent = append(sent, framed...); message[0] == dataRow {
				rows = append(rows, string(body))
			} else {
				others = append(others, framed...)
			}
		}
		var in inbox
		in.frontend(iotest.HalfReader(bytes.NewReader(sent)), io.Discard)
		in.onRow = func(body []byte) error {
			gotRows = append(gotRows, string(body))
			return nil
		}
		gotOthers, err := io.ReadAll(&in)
		if err != nil || !bytes.Equal(gotOthers, others) || !cmp.Equal(gotRows, rows) {
			t.Errorf("%d of %d rows and %d of %d other bytes: %v", len(gotRows), len(rows), len(gotOthers), len(others), err)
		}
	})
}
