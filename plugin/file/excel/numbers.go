package excel

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// A numberStyle is what a cell's format says about the meaning of its number.
type numberStyle struct {
	date, clock bool
	// elapsed: the hours go beyond a day.
	elapsed bool
	// digits is the width that a code is filled to with zeros, as a postcode is, or 0.
	digits int
	// bytes: the cell has the bytesFormat.
	bytes bool
}

// bytesFormat tells the bytes that we write from text that looks the same. It shows a cell
// as no format would.
const bytesFormat = `General;\-General;General;@`

type styleSheet struct {
	Formats []struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	} `xml:"numFmts>numFmt"`
	Cells []struct {
		Format int `xml:"numFmtId,attr"`
	} `xml:"cellXfs>xf"`
}

// numberStyles returns those of the cell styles, by index.
func (s *styleSheet) numberStyles() []numberStyle {
	custom := map[int]numberStyle{}
	for _, f := range s.Formats {
		custom[f.ID] = styleOfCode(f.Code)
	}
	styles := make([]numberStyle, len(s.Cells))
	for i, cell := range s.Cells {
		var ok bool
		if styles[i], ok = custom[cell.Format]; !ok {
			styles[i] = builtInStyle(cell.Format)
		}
	}
	return styles
}

// builtInStyle knows the formats that have only a number: the Western ones, the Chinese,
// Japanese and Korean ones from 27 and from 50, and the Thai ones from 71.
func builtInStyle(id int) numberStyle {
	in := func(first, last int) bool { return id >= first && id <= last }
	return numberStyle{
		date:    in(14, 17) || id == 22 || in(27, 31) || in(34, 36) || in(50, 58) || in(71, 74) || id == 77 || id == 81,
		clock:   in(18, 22) || in(32, 33) || in(45, 47) || in(75, 80),
		elapsed: id == 46 || id == 79,
	}
}

// styleOfCode reads the first section of a format such as `[$-409]d "of" mmmm;@`.
func styleOfCode(code string) (style numberStyle) {
	var letters []byte
	zeros := 0
	style.bytes = code == bytesFormat
	code = strings.ToLower(code)
	for rest := code; rest != "" && rest[0] != ';'; {
		c := rest[0]
		switch rest = rest[1:]; c {
		case '"':
			_, rest, _ = strings.Cut(rest, `"`)
		case '\\', '_', '*':
			rest = rest[min(1, len(rest)):]
		case '[':
			var inside string
			inside, rest, _ = strings.Cut(rest, "]")
			style.elapsed = style.elapsed || inside != "" && strings.Trim(inside, "hms") == ""
		case '0':
			zeros++
		default:
			letters = append(letters, c)
		}
	}
	letters = bytes.ReplaceAll(letters, []byte("standard"), nil) // "General" in German
	style.clock = style.elapsed || bytes.ContainsAny(letters, "hs")
	// An "m" is minutes beside hours or seconds, and otherwise months.
	style.date = bytes.ContainsAny(letters, "yd") || !style.clock && bytes.ContainsRune(letters, 'm')
	if zeros > 1 && zeros <= exactDigits && zeros == len(strings.TrimSuffix(code, ";@")) {
		style.digits = zeros
	}
	return style
}

const (
	// exactDigits is how many digits of a number Excel keeps.
	exactDigits = 15

	millisPerDay = 24 * 60 * 60 * 1000
	// Serial numbers count days from 1899-12-30, or in old Mac workbooks from 1904-01-01.
	serial1970, serial1904 = 25569, 1462
	// Excel has a 29 February 1900, so its serial numbers are right only from the day after.
	falseLeapDay = 60
	serial10000  = 2958466
)

// number returns the value of a numeric cell, whose text is raw. It may refer to raw.
func (style numberStyle) number(raw []byte, date1904 bool) (plugin.Value, error) {
	n, whole := plugin.Parse(plugin.KindInt, raw)
	if whole && style == (numberStyle{}) {
		return n, nil
	}
	f, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		return plugin.Text(raw), fmt.Errorf("the cell should hold a number, but holds %.40q", raw)
	}
	switch integral := f == math.Trunc(f) && math.Abs(f) < 1e15; {
	case (style.date || style.clock) && f >= 0 && f < serial10000:
		return style.moment(int64(math.Round(f*millisPerDay)), date1904)
	case style.date && f < 0:
		// Excel shows no date for it, and the programs that write one differ by a day.
		return plugin.Text(raw), fmt.Errorf("the cell's date, %s, lies before the workbook's first day; store such dates as text", raw)
	case style.clock && f < 0 && f > -serial10000:
		return plugin.Text("-" + elapsed(int64(math.Round(-f*millisPerDay)))), nil
	case integral && f >= 0 && style.digits > 0:
		return plugin.Text(fmt.Sprintf("%0*d", style.digits, int64(f))), nil
	case whole:
		return n, nil
	case integral:
		return plugin.Int(int64(f)), nil
	}
	// Excel prints a float with 17 digits. Other programs may write a number that no float holds.
	if _, exact := plugin.Parse(plugin.KindFloat64, raw); !exact && !bytes.ContainsAny(raw, "eE") && len(bytes.Trim(raw, "-0.")) > 18 {
		if decimal, ok := plugin.Parse(plugin.KindDecimal, raw); ok {
			return decimal, nil
		}
	}
	return plugin.Float64(f), nil
}

// moment takes a serial number in milliseconds, which are all that Excel keeps.
func (style numberStyle) moment(millis int64, date1904 bool) (plugin.Value, error) {
	days, clock := millis/millisPerDay, time.Duration(millis%millisPerDay)*time.Millisecond
	switch {
	case days == 0 && (!date1904 || !style.date):
		return plugin.TimeOfDay(clock), nil
	case style.elapsed:
		return plugin.Text(elapsed(millis)), nil
	case date1904:
		days += serial1904
	case days == falseLeapDay:
		return plugin.Text("1900-02-29"), errors.New("the cell shows 29 February 1900, which never was")
	case days < falseLeapDay:
		days++
	}
	if clock == 0 && (!style.date || !style.clock) {
		return plugin.UnixDate(days - serial1970), nil
	}
	return plugin.UnixTimestamp((days-serial1970)*millisPerDay/1000, int64(clock)), nil
}

// elapsed spells a length of time as a clock would, with any number of hours.
func elapsed(millis int64) string {
	const millisPerHour = millisPerDay / 24
	rest := plugin.TimeOfDay(time.Duration(millis%millisPerHour) * time.Millisecond)
	return fmt.Sprintf("%02d%s", millis/millisPerHour, rest.String()[len("00"):])
}

// serialOf returns the serial number of a date, time or timestamp, if that says it exactly.
func serialOf(v plugin.Value) (serial float64, ok bool) {
	if v.Kind() == plugin.KindTime {
		d := v.Duration()
		return float64(d.Milliseconds()) / millisPerDay, d%time.Millisecond == 0 && d < 24*time.Hour
	}
	seconds, nanos := v.Unix()
	serial = (float64(seconds+serial1970*millisPerDay/1000)*1000 + float64(nanos/1e6)) / millisPerDay
	return serial, nanos%1e6 == 0 && serial >= falseLeapDay+1 && serial < serial10000
}
