package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// codecNamed returns the codec that pages are written with.
func codecNamed(name string) (format.CompressionCodec, error) {
	switch strings.ToLower(name) {
	case "", "snappy":
		return format.Snappy, nil
	case "zstd":
		return format.Zstd, nil
	case "gzip":
		return format.Gzip, nil
	case "lz4", "lz4_raw":
		return format.Lz4Raw, nil
	case "none", "uncompressed":
		return format.Uncompressed, nil
	default:
		return 0, fmt.Errorf("%q is no Parquet codec; use snappy, zstd, gzip, lz4 or none", name)
	}
}

// A compressor packs pages, and keeps its codec's tables from one to the next.
type compressor struct {
	codec format.CompressionCodec
	out   []byte
	zstd  *zstd.Encoder
	gzip  *gzip.Writer
	lz4   *lz4.Compressor
}

// compress returns page packed, in a buffer that lasts until the next call.
func (c *compressor) compress(page []byte) (_ []byte, err error) {
	switch c.codec {
	case format.Snappy:
		c.out = s2.EncodeSnappy(resize(c.out, s2.MaxEncodedLen(len(page))), page)
	case format.Zstd:
		if c.zstd == nil {
			c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true),
				zstd.WithEncoderCRC(false), zstd.WithWindowSize(pageBytes))
			if err != nil {
				return nil, err
			}
		}
		c.out = c.zstd.EncodeAll(page, c.out[:0])
	case format.Gzip:
		if c.gzip == nil {
			c.gzip = gzip.NewWriter(nil)
		}
		out := bytes.NewBuffer(c.out[:0])
		c.gzip.Reset(out)
		_, err = c.gzip.Write(page)
		err = errors.Join(err, c.gzip.Close())
		c.out = out.Bytes()
	case format.Lz4Raw:
		if c.lz4 == nil {
			c.lz4 = new(lz4.Compressor)
		}
		var n int
		c.out = resize(c.out, lz4.CompressBlockBound(len(page)))
		n, err = c.lz4.CompressBlock(page, c.out)
		c.out = c.out[:n]
	default:
		return page, nil
	}
	return c.out, err
}

// A decompressor unpacks pages. Unlike parquet-go's codecs, it never makes more bytes
// than the page's header declares, which is what bounds the memory of a damaged file.
type decompressor struct {
	zstd *zstd.Decoder
	gzip gzip.Reader
}

var errPageSize = errors.New("a page does not unpack to the size that it declares")

// mostGrowth is how many bytes one can unpack to. No checksum covers a page's header, so its
// sizes are held against this before they are allocated.
func mostGrowth(codec format.CompressionCodec) int64 {
	switch codec {
	case format.Snappy:
		return 22
	case format.Lz4, format.Lz4Raw:
		return 255
	case format.Gzip:
		return 1032
	case format.Zstd:
		return 1 << 15
	default:
		return maxPageBytes
	}
}

// decompress fills dst from src.
func (d *decompressor) decompress(codec format.CompressionCodec, dst, src []byte) (err error) {
	if len(dst) == 0 {
		return nil
	}
	var n int
	switch codec {
	case format.Snappy:
		if n, err = s2.DecodedLen(src); n == len(dst) {
			_, err = s2.Decode(dst, src)
		}
	case format.Zstd:
		if d.zstd == nil {
			if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
				return err
			}
		}
		var out []byte
		out, err = d.zstd.DecodeAll(src, dst[:0:len(dst)])
		n = copy(dst, out)
	case format.Gzip:
		if err = d.gzip.Reset(bytes.NewReader(src)); err == nil {
			return readExactly(&d.gzip, dst)
		}
	case format.Brotli:
		return readExactly(brotli.NewReader(bytes.NewReader(src)), dst)
	case format.Lz4:
		// Writers disagree on whether this codec has Hadoop's frames.
		if unframeLZ4(dst, src) {
			return nil
		}
		fallthrough
	case format.Lz4Raw:
		n, err = lz4.UncompressBlock(src, dst)
	default:
		return fmt.Errorf("the codec %s is not supported; write the file with snappy or zstd", codec)
	}
	if err == nil && n != len(dst) {
		return errPageSize
	}
	return err
}

// readExactly fills dst and reads on to the end, where the checksum is.
func readExactly(r io.Reader, dst []byte) error {
	if _, err := io.ReadFull(r, dst); err != nil {
		return fmt.Errorf("%w: %v", errPageSize, err) //nolint:errorlint // an early EOF here is damage, not the end of the file
	}
	n, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	if n > 0 {
		return errPageSize
	}
	return err
}

// unframeLZ4 unpacks blocks that each follow their two sizes, and reports whether src is such.
func unframeLZ4(dst, src []byte) bool {
	for len(src) >= 8 {
		unpacked, packed := int64(binary.BigEndian.Uint32(src)), int64(binary.BigEndian.Uint32(src[4:]))
		if src = src[8:]; unpacked > int64(len(dst)) || packed > int64(len(src)) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:packed], dst[:unpacked]); err != nil || int64(n) != unpacked {
			return false
		}
		dst, src = dst[unpacked:], src[packed:]
	}
	return len(dst) == 0 && len(src) == 0
}

// resize returns n elements of unspecified content, in s if they fit.
// Otherwise it leaves room, since the next page is likely to be about as large.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/8)
	}
	return s[:n]
}
