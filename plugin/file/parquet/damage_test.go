package parquet

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	. "github.com/sluice-etl/sluice/plugin/file/internal/formattest"
)

// A onePage is a file with one page of one column, which is required or else a list in one row.
type onePage struct {
	physical       format.Type
	width          int32
	codec          format.CompressionCodec
	encoding       format.Encoding
	rows, unpacked int32
	body           []byte
	repeated       bool
	// Fields of Thrift that end the page's header and the footer.
	inHeader, inFooter string
}

func (p onePage) read(t *testing.T) Result {
	with := func(v any, fields string) []byte {
		data, err := marshal(v)
		assert.NoError(t, err)
		return slices.Insert(data, len(data)-1, []byte(fields)...)
	}
	header := format.PageHeader{CompressedPageSize: int32(len(p.body)), UncompressedPageSize: int32(len(p.body))}
	if p.unpacked > 0 {
		header.UncompressedPageSize = p.unpacked
	}
	header.DataPageHeader.Set(format.DataPageHeader{NumValues: p.rows, Encoding: p.encoding, RepetitionLevelEncoding: format.RLE, DefinitionLevelEncoding: format.RLE})
	page := append(with(&header, p.inHeader), p.body...)
	schema := []format.SchemaElement{{Name: "schema"}, {Name: "v"}}
	schema[0].NumChildren.Set(1)
	schema[1].Type.Set(p.physical)
	schema[1].TypeLength.Set(p.width)
	schema[1].RepetitionType.Set(format.Required)
	if p.repeated {
		schema[1].RepetitionType.Set(format.Repeated)
	}
	meta := format.ColumnMetaData{Type: p.physical, Codec: p.codec, NumValues: int64(p.rows), DataPageOffset: int64(len(magic)), TotalCompressedSize: int64(len(page))}
	group := format.RowGroup{NumRows: int64(p.rows), Columns: []format.ColumnChunk{{MetaData: meta}}}
	if p.repeated {
		group.NumRows = 1
	}
	footer := with(&format.FileMetaData{Schema: schema, RowGroups: []format.RowGroup{group}}, p.inFooter)
	content := slices.Concat([]byte(magic), page, binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), []byte(magic))
	return ReadFile(t, Save(t, "a.parquet", string(content)), Format{})
}

func deltas(t *testing.T, numbers ...int32) []byte {
	encoded, err := new(delta.BinaryPackedEncoding).EncodeInt32(nil, numbers)
	assert.NoError(t, err)
	return encoded
}

// The format reserves the binary field 32767 of every structure for extensions.
func TestUnknownFieldsAreSkipped(t *testing.T) {
	const extension = "\x08\xfe\xff\x03\x05\x00\x09\x09\x09\x09"
	for _, p := range []onePage{{inHeader: extension}, {inFooter: strings.Replace(extension, "\x00", "\xff", 1)}} {
		p.physical, p.rows, p.body = format.Int32, 1, []byte{7, 0, 0, 0}
		got := p.read(t)
		assert.NoError(t, got.Err)
		assert.Equal(t, got.Rows(), []string{"v=7"})
	}
}

func TestAKeyOfTheMetadataNeedsNoValue(t *testing.T) {
	const pairs = "\x09\x0a\x3c" + "\x18\x01a\x00" + "\x18\x01b\x18\x01c\x00" + "\x18\x01d\x00"
	got := onePage{physical: format.Int32, rows: 1, body: []byte{7, 0, 0, 0}, inFooter: pairs}.read(t)
	assert.NoError(t, got.Err)
	assert.Equal(t, got.Rows(), []string{"v=7"})
}

func TestPrefixedStringsMayBeFollowedByPadding(t *testing.T) {
	a, b := strings.Repeat("a", 100), strings.Repeat("b", 100)
	body := slices.Concat(deltas(t, 0, 2), deltas(t, 100, 100), []byte(a+b), make([]byte, 8))
	got := onePage{physical: format.ByteArray, encoding: format.DeltaByteArray, rows: 2, body: body}.read(t)
	assert.Equal(t, got.Records, []plugin.Record{plugin.NewRecord(got.Schema, plugin.Bytes([]byte(a))), plugin.NewRecord(got.Schema, plugin.Bytes([]byte("aa"+b)))})
}

func TestADamagedPageGivesNoValuesAndTakesLittleMemory(t *testing.T) {
	const many, long = 2000, 1 << 20
	squares := deltas(t, 1, 400, 90_000, 16_000_000)
	for name, p := range map[string]onePage{
		"a size that no codec reaches": {physical: format.Int32, rows: 1, codec: format.Snappy, unpacked: 1 << 30, encoding: format.RLE, body: s2.EncodeSnappy(nil, []byte("1234"))},
		"streams of another length":    {physical: format.Float, rows: 1, encoding: format.ByteStreamSplit, body: []byte("12345678")},
		"deltas that are cut short":    {physical: format.Int32, rows: 4, encoding: format.DeltaBinaryPacked, body: bytes.TrimRight(squares, "\x00")[:12]},
		"more suffixes than values":    {physical: format.ByteArray, rows: 1, encoding: format.DeltaByteArray, body: append(deltas(t, 0), "\x80\x01\x04\x80\x80\x80\x40\x00"...)},
		"values of another width":      {physical: format.FixedLenByteArray, width: 2, rows: 2, encoding: format.DeltaByteArray, body: slices.Concat(deltas(t, 0, 0), deltas(t, 1, 3), []byte("abcd"))},
		"prefixes that make gigabytes": {physical: format.ByteArray, rows: many, encoding: format.DeltaByteArray, body: slices.Concat(
			deltas(t, append([]int32{0}, slices.Repeat([]int32{long}, many-1)...)...), deltas(t, append([]int32{long}, make([]int32, many-1)...)...), make([]byte, long))},
		"a list without its start": {physical: format.Int32, repeated: true, rows: 2, body: []byte("\x02\x00\x00\x00\x03\x01" + "\x02\x00\x00\x00\x04\x01" + "12345678")},
		"structures without end":   {physical: format.Int32, rows: 1, inFooter: strings.Repeat("\xcc", long)},
		"lists without end":        {physical: format.Int32, rows: 1, inFooter: "\xc9" + strings.Repeat("\x19", long)},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got := p.read(t)
			runtime.ReadMemStats(&after)
			if taken := after.TotalAlloc - before.TotalAlloc; got.Err == nil || len(got.Records) > 0 || taken > 32<<20 {
				t.Errorf("%d records in %d bytes: %.200v", len(got.Records), taken, got.Err)
			}
		})
	}
}
