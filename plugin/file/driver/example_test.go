package driver_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"log"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// logLines is a format that reads a file of one record a line.
type logLines struct{}

func (logLines) Suffix() string { return ".log" }

func (logLines) Inspect(context.Context, []*driver.Input, driver.ReadOptions) (driver.Decoder, error) {
	schema := plugin.Schema{{Name: "level", Kind: plugin.KindText}, {Name: "message", Kind: plugin.KindText}}
	read := func(ctx context.Context, in *driver.Input, part driver.Range, out plugin.Sender[plugin.Record]) error {
		text, err := in.OpenText(ctx, part)
		if err != nil {
			return err
		}
		defer text.Close()
		scanner := bufio.NewScanner(text)
		for err == nil && scanner.Scan() {
			if line := scanner.Text(); !utf8.ValidString(line) {
				err = out.Reject(scanner.Bytes(), driver.ErrEncoding)
			} else {
				level, message, _ := strings.Cut(line, " ")
				err = out.Send(plugin.NewRecord(schema, plugin.Text(level), plugin.Text(message)))
			}
		}
		return cmp.Or(err, scanner.Err())
	}
	return driver.Decoder{Schema: schema, Split: driver.SplitLines, Read: read}, nil
}

func (logLines) Encoder(plugin.Table, driver.WriteOptions) (driver.Encoder, error) {
	return driver.Encoder{}, errors.ErrUnsupported
}

func ExampleFormat() {
	job := container.Job[plugin.Record]{
		Reader: file.NewReader(file.ReaderConfig{From: strings.NewReader("INFO started\nWARN slow, very\n"), Format: logLines{}}),
		Writer: file.NewWriter(file.WriterConfig{To: os.Stdout}),
	}
	if _, err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// level,message
	// INFO,started
	// WARN,"slow, very"
}
