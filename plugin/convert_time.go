package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-etl/sluice/internal/datepattern"
)

// Formats says how a job's dates and times become text and back: DataX's common.column.
// The zero value writes ISO 8601 with every digit, and reads any year-first spelling.
type Formats struct {
	// Zone relates wall-clock values to instants, and is where instants are shown. Nil
	// means UTC for the first, and each instant's own offset for the second. The host's
	// zone is never used.
	Zone *time.Location

	// Timestamp, Date and Time are Java patterns, such as "yyyy-MM-dd HH:mm:ss", for
	// writing those kinds; Timestamp serves instants too. Reading tries them in this
	// order, then Extra, then ISO 8601, and the whole text must match. The time 24:00:00,
	// which no pattern can show, is written in ISO 8601.
	Timestamp, Date, Time string
	Extra                 []string

	// OmitOffset writes an instant as the wall-clock value that it is in Zone.
	OmitOffset bool
}

// DataX returns f with the defaults of DataX's text plugins: instants are shown in GMT+8
// unless the job names a zone, without an offset, and "yyyyMMdd" is read too.
func (f Formats) DataX() Formats {
	f.Zone = cmp.Or(f.Zone, time.FixedZone("GMT+8", 8*60*60))
	f.OmitOffset = true
	if f.Extra == nil {
		f.Extra = []string{"yyyyMMdd"}
	}
	return f
}

// Validate reports a pattern that cannot be used.
func (f Formats) Validate() error {
	_, err := f.compile()
	return err
}

type patterns struct {
	write [kindCount]*datepattern.Pattern
	read  []*datepattern.Pattern
}

func (f Formats) compile() (p patterns, err error) {
	written := [...]Kind{KindTimestamp, KindDate, KindTime}
	for i, text := range append([]string{f.Timestamp, f.Date, f.Time}, f.Extra...) {
		if text == "" {
			continue
		}
		pattern, err := datepattern.Compile(text)
		if err != nil {
			return p, err
		}
		p.read = append(p.read, pattern)
		if i < len(written) {
			p.write[written[i]] = pattern
		}
	}
	p.write[KindInstant] = p.write[KindTimestamp]
	return p, nil
}

func (c *Converter) zone() *time.Location { return cmp.Or(c.rules.Formats.Zone, time.UTC) }

// shown returns an instant at its offset in the job's zone, or as it is if there is none.
func (c *Converter) shown(v Value) Value {
	if zone := c.rules.Formats.Zone; zone != nil {
		return Instant(time.Unix(v.Unix()).In(zone))
	}
	return v
}

// wallClock returns what the clocks of the job's zone show at an instant.
func (c *Converter) wallClock(v Value) Value { return Timestamp(time.Unix(v.Unix()).In(c.zone())) }

func (c *Converter) appendMoment(dst []byte, v Value) (_ []byte, err error) {
	pattern := c.patterns.write[v.Kind()]
	if v.Kind() == KindTime && (v.Duration() < 0 || v.Duration() >= 24*time.Hour) {
		pattern = nil // which would show the end of the day as its start
	}
	withOffset := pattern != nil && pattern.HasOffset()
	switch {
	case v.Kind() == KindInstant && (withOffset || pattern == nil && !c.rules.Formats.OmitOffset):
		v = c.shown(v)
	case v.Kind() == KindInstant:
		v = c.wallClock(v)
	case withOffset:
		v, err = c.changeMoment(v, KindInstant)
	case v.Kind() == KindTime && pattern != nil:
		v = UnixTimestamp(0, int64(v.Duration()))
	}
	switch {
	case err != nil:
		return dst, err
	case pattern == nil:
		return v.AppendTo(dst), nil
	}
	seconds, nanos := v.Unix()
	offset := v.head.offset()
	return pattern.AppendReading(dst, time.Unix(seconds+offset, nanos).UTC(), int(offset)), nil
}

// readMoment returns the date, time, timestamp or instant that text spells.
func (c *Converter) readMoment(text string) (Value, error) {
	for _, pattern := range c.patterns.read {
		t, offset, ok := pattern.ParseReading(text)
		switch {
		case !ok:
			continue
		case pattern.HasOffset():
			return UnixInstant(t.Unix()-int64(offset), int64(t.Nanosecond())).withOffset(int64(offset)), nil
		case !pattern.HasClock():
			return Date(t), nil
		case !pattern.HasDate():
			return TimeOfDay(time.Duration(t.UnixNano())), nil
		default:
			return Timestamp(t), nil
		}
	}
	if v, ok := parseMoment(text); ok {
		return v, nil
	}
	if len(c.patterns.read) > 0 {
		return Value{}, fmt.Errorf("it is no real date or time in ISO 8601 or in the patterns %q", c.patterns.read)
	}
	return Value{}, errors.New("it is no real date or time in ISO 8601; for another spelling, give a date pattern")
}

func (c *Converter) toMoment(v Value) (_ Value, err error) {
	switch {
	case v.Kind() == KindInt:
		v = UnixInstant(v.Int()/1e3, v.Int()%1e3*1e6)
	case v.Kind() > KindInstant:
		native := v.Kind() == KindNative
		if v, err = c.readMoment(v.trimmed()); err != nil && native { // which no pattern would mend
			return Value{}, errors.New("it is no day of the calendar or time of day; a column of text would keep it")
		} else if err != nil {
			return Value{}, err
		}
	}
	if v, err = c.changeMoment(v, c.rules.To.Kind); err != nil {
		return Value{}, err
	}
	return c.resolve(v, c.rules.To.Resolution)
}

// changeMoment converts between the four kinds of moment, by way of the wall clock.
func (c *Converter) changeMoment(v Value, to Kind) (Value, error) {
	switch from := v.Kind(); {
	case from == KindInstant && to == KindInstant:
		return c.shown(v), nil
	case from == to:
		return v, nil
	case from == KindDate && to == KindTime, from == KindTime && to == KindDate:
		return Value{}, fmt.Errorf("it is a %s", from)
	case from == KindInstant:
		v = c.wallClock(v)
	case from == KindTime:
		v = UnixTimestamp(0, int64(v.Duration()))
	}
	seconds, nanos := v.Unix()
	days := floorDiv(seconds, secondsPerDay)
	clock := time.Duration((seconds-days*secondsPerDay)*1e9 + nanos)
	switch {
	case to == KindDate && clock != 0:
		return UnixDate(days), c.lose(errClock)
	case to == KindDate:
		return UnixDate(days), nil
	case to == KindTime && days != 0:
		return TimeOfDay(clock), c.lose(errDate)
	case to == KindTime:
		return TimeOfDay(clock), nil
	case to == KindInstant:
		t := wallClockIn(v, c.zone())
		if Timestamp(t) != UnixTimestamp(seconds, nanos) {
			return Value{}, fmt.Errorf("the clocks of %s skip that time", c.zone())
		}
		return Instant(t), nil
	default:
		return UnixTimestamp(seconds, nanos), nil
	}
}

// wallClockIn returns the time at which the clocks of zone show v.
func wallClockIn(v Value, zone *time.Location) time.Time {
	t := v.Time()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return time.Date(year, month, day, hour, minute, second, t.Nanosecond(), zone)
}

// resolve returns a moment as a whole number of steps.
func (c *Converter) resolve(v Value, step time.Duration) (Value, error) {
	nanos := v.head.nanos()
	if v.Kind() == KindTime {
		nanos = int64(v.Duration())
	}
	// The usual step is a constant here, which spares a division.
	if nanos == 0 || step <= 1 || step == time.Microsecond && nanos%1e3 == 0 || nanos%int64(step) == 0 {
		return v, nil
	}
	if err := c.lose(errFraction); err != nil {
		return Value{}, err
	}
	rounded := time.Duration(nanos).Round(step)
	if v.Kind() == KindTime {
		return TimeOfDay(rounded), nil
	}
	return moment(v.Kind(), int64(v.bits), int64(rounded)).withOffset(v.head.offset()), nil
}

var (
	errDate     = errors.New("its date would be lost")
	errClock    = errors.New("its time of day would be lost")
	errFraction = errors.New("part of a second would be lost")
)

func (c *Converter) toEpochMillis(v Value) (_ Value, err error) {
	if v, err = c.changeMoment(v, KindInstant); err != nil {
		return Value{}, err
	}
	if v, err = c.resolve(v, time.Millisecond); err != nil {
		return Value{}, err
	}
	return c.toInteger(Int(time.Unix(v.Unix()).UnixMilli()))
}
