package zstd_test

import (
	"bytes"
	"context"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/zstd"
)

func copyFile(from file.ReaderConfig, to file.WriterConfig) error {
	_, err := container.Job[plugin.Record]{Reader: file.NewReader(from), Writer: file.NewWriter(to), Channels: 2}.Run(context.Background())
	return err
}

func Example() {
	var packed bytes.Buffer
	err := copyFile(file.ReaderConfig{From: strings.NewReader("id\n7\n")}, file.WriterConfig{To: &packed, Compression: zstd.Compression{}})
	if err == nil {
		err = copyFile(file.ReaderConfig{From: &packed, Compression: zstd.Compression{}}, file.WriterConfig{To: os.Stdout})
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// id
	// 7
}

func TestJoinedPartsAreOneFileAndACutOneFails(t *testing.T) {
	t.Chdir(t.TempDir())
	want := "id,name\n" + strings.Repeat("1234567,some name\n", 200_000)
	if err := os.WriteFile("in.csv", []byte(want), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := copyFile(file.ReaderConfig{Path: "in.csv"}, file.WriterConfig{Path: "out.csv.zst", Compression: zstd.Compression{}}); err != nil {
		t.Fatal(err)
	}
	packed, err := os.ReadFile("out.csv.zst")
	if err != nil {
		t.Fatal(err)
	}
	for _, cut := range []int{0, 3} {
		var got strings.Builder
		err := copyFile(file.ReaderConfig{From: bytes.NewReader(packed[:len(packed)-cut]), Compression: zstd.Compression{}}, file.WriterConfig{To: &got})
		if cut == 0 && (err != nil || got.String() != want) || cut > 0 && err == nil {
			t.Errorf("without %d bytes: %d of %d bytes, %v", cut, got.Len(), len(want), err)
		}
	}
}
