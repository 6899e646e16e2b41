package postgres

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/plugin"
)

// A form is how a column's values come from the server.
type form uint8

const (
	plainText form = iota
	jsonText
	nativeText
	integerText
	numericText

	binaryBool
	binaryInt
	binaryFloat32
	binaryFloat64
	binaryNumeric
	binaryMoney
	binaryDate
	binaryTime
	binaryTimestamp
	binaryInstant
	binaryBytes
	binaryUUID
)

// mostBinary is the most columns of a row whose integers are still read in binary. The server
// takes 1 KB for each binary value, and glibc hands over 128 KB back to the system after each row.
const mostBinary = 64

// formOf returns the form that costs server and client least.
func formOf(c plugin.Column, columns int) form {
	switch {
	case c.Kind == plugin.KindInt && columns > mostBinary:
		return integerText
	case c.Kind == plugin.KindDecimal && (c.Type == "numeric" || strings.HasPrefix(c.Type, "numeric(")):
		return numericText
	}
	return map[plugin.Kind]form{
		plugin.KindText: plainText, plugin.KindJSON: jsonText, plugin.KindNative: nativeText,
		plugin.KindBool: binaryBool, plugin.KindInt: binaryInt, plugin.KindFloat32: binaryFloat32, plugin.KindFloat64: binaryFloat64,
		plugin.KindDecimal: binaryNumeric, plugin.KindDate: binaryDate, plugin.KindTime: binaryTime,
		plugin.KindTimestamp: binaryTimestamp, plugin.KindInstant: binaryInstant, plugin.KindBytes: binaryBytes, plugin.KindUUID: binaryUUID,
	}[c.Kind]
}

// A decoder turns the rows of one scan into records.
type decoder struct {
	schema plugin.Schema
	out    plugin.Sender[plugin.Record]
	forms  []form
	digits []byte
	// err is what stopped it.
	err error
}

func newDecoder(schema plugin.Schema, out plugin.Sender[plugin.Record]) *decoder {
	d := &decoder{schema: schema, out: out}
	for _, c := range schema {
		d.forms = append(d.forms, formOf(c, len(schema)))
	}
	return d
}

// formats returns the format code to ask for, for each column.
func (d *decoder) formats() []int16 {
	formats := make([]int16, len(d.forms))
	for i, f := range d.forms {
		if f >= binaryBool {
			formats[i] = pgtype.BinaryFormatCode
		}
	}
	return formats
}

// expect checks the columns that the server says will come.
func (d *decoder) expect(fields []pgconn.FieldDescription) error {
	if len(fields) != len(d.schema) {
		return fmt.Errorf("the number of columns has %w", plugin.ErrChanged)
	}
	for i, field := range fields {
		kind, _ := kindOf(field.DataTypeOID)
		isMoney := field.DataTypeOID == moneyOID
		if f := d.forms[i]; f > nativeText && kind != d.schema[i].Kind || f == numericText && isMoney {
			return fmt.Errorf("the type of column %s has %w", d.schema[i].Name, plugin.ErrChanged)
		} else if f == binaryNumeric && isMoney {
			d.forms[i] = binaryMoney
		}
	}
	return nil
}

var errMalformed = errors.New("the server sent a malformed row")

// send sends one row: the number of its fields, and then each after its length.
func (d *decoder) send(row []byte) error {
	be := binary.BigEndian
	rec := d.out.Next()
	rec.Reset(d.schema)
	row = row[min(len(row), 2):]
	for i, form := range d.forms {
		if len(row) < 4 || int(int32(be.Uint32(row))) > len(row)-4 {
			d.err = errMalformed
			return d.err
		}
		size := int(int32(be.Uint32(row)))
		if row = row[4:]; size < 0 {
			continue
		}
		raw := row[:size]
		row = row[size:]

		var v plugin.Value
		switch form {
		case plainText:
			v = plugin.Text(raw) // the server has checked that it is UTF-8
		case jsonText:
			v = plugin.JSON(raw)
		case nativeText:
			v = plugin.Native(raw)
		case integerText:
			v, _ = plugin.Parse(plugin.KindInt, raw)
		case numericText:
			v = plugin.Decimal(raw)
		case binaryBool:
			v = plugin.Bool(raw[0] != 0)
		case binaryInt:
			v = plugin.Int(readInt(raw))
		case binaryFloat32:
			v = plugin.Float32(math.Float32frombits(be.Uint32(raw)))
		case binaryFloat64:
			v = plugin.Float64(math.Float64frombits(be.Uint64(raw)))
		case binaryNumeric:
			d.digits = appendNumericText(d.digits[:0], raw)
			v = plugin.Decimal(d.digits)
		case binaryMoney:
			d.digits = appendMoneyText(d.digits[:0], readInt(raw), d.schema[i].Scale)
			v = plugin.Decimal(d.digits)
		case binaryTime:
			v = plugin.TimeOfDay(time.Duration(readInt(raw)) * time.Microsecond)
		case binaryDate, binaryTimestamp, binaryInstant:
			v = decodeMoment(form, readInt(raw))
		case binaryBytes:
			v = plugin.Bytes(raw)
		case binaryUUID:
			v = plugin.UUID((*[16]byte)(raw))
		}
		rec.Set(i, v)
	}
	d.err = d.out.Emit()
	return d.err
}

func readInt(raw []byte) int64 {
	switch len(raw) {
	case 2:
		return int64(int16(binary.BigEndian.Uint16(raw)))
	case 4:
		return int64(int32(binary.BigEndian.Uint32(raw)))
	default:
		return int64(binary.BigEndian.Uint64(raw))
	}
}

func decodeMoment(f form, n int64) plugin.Value {
	isDate := f == binaryDate
	switch {
	case n == math.MaxInt64, isDate && n == math.MaxInt32:
		return plugin.Native(infinity)
	case n == math.MinInt64, isDate && n == math.MinInt32:
		return plugin.Native("-" + infinity)
	case isDate:
		return plugin.UnixDate(n + epochDays)
	case f == binaryTimestamp:
		return plugin.UnixTimestamp(n/1e6+epochSeconds, n%1e6*1e3)
	default:
		return plugin.UnixInstant(n/1e6+epochSeconds, n%1e6*1e3)
	}
}
