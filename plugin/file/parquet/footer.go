package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	// A file ends with its footer's length and the magic.
	tailBytes = 4 + len(magic)

	maxFooterBytes = 256 << 20
)

var errEncrypted = errors.New("it is an encrypted Parquet file, which is not supported")

// readFooter returns the metadata at the end of a file.
func readFooter(r io.ReaderAt, size int64) (*format.FileMetaData, error) {
	if size < int64(len(magic)+tailBytes) {
		return nil, fmt.Errorf("it has only %d bytes, so it is no Parquet file", size)
	}
	tail, err := readAt(r, size-int64(tailBytes), int64(tailBytes))
	if err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	start := size - int64(tailBytes) - length
	switch {
	case string(tail[4:]) == encryptedMagic:
		return nil, errEncrypted
	case string(tail[4:]) != magic || start < int64(len(magic)):
		return nil, errors.New("it does not end in a Parquet footer: it is cut short, still being written, or of another format")
	case length > maxFooterBytes:
		return nil, fmt.Errorf("its footer has %d bytes, and the limit is %d", length, maxFooterBytes)
	}
	data, err := readAt(r, start, length)
	if err != nil {
		return nil, err
	}
	var footer format.FileMetaData
	if _, err := unmarshal(data, &footer); err != nil {
		return nil, fmt.Errorf("its footer is damaged: %w", err)
	}
	if footer.EncryptionAlgorithm.Value != nil {
		return nil, errEncrypted
	}
	return &footer, nil
}

// writeFooter ends a file.
func writeFooter(w io.Writer, footer *format.FileMetaData) error {
	data, err := marshal(footer)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.LittleEndian.AppendUint32(data, uint32(len(data))), magic...))
	return err
}

func readAt(r io.ReaderAt, offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(r, offset, length), data)
	return data, err
}
