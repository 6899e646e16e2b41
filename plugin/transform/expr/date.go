package expr

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

var errDateRange = errors.New("the result lies outside the years 1 to 9999")

// A calendar relates values to the job's zone, as a Converter does.
type calendar struct{ zone *time.Location }

func (c *compiler) calendar() calendar { return calendar{cmp.Or(c.formats.Zone, time.UTC)} }

// read returns the time whose fields are those of a date, a timestamp or an instant.
func (c calendar) read(v plugin.Value) time.Time {
	if v.Kind() == plugin.KindInstant {
		return time.Unix(v.Unix()).In(c.zone)
	}
	return v.Time()
}

func momentOf(kind plugin.Kind, t time.Time) (plugin.Value, error) {
	switch year := t.Year(); {
	case year < 1 || year > 9999:
		return plugin.Value{}, errDateRange
	case kind == plugin.KindDate:
		return plugin.Date(t), nil
	case kind == plugin.KindInstant:
		return plugin.Instant(t), nil
	default:
		return plugin.Timestamp(t), nil
	}
}

func (c *compiler) currentInstant([]*node) *node {
	return constant(plugin.Instant(c.now.In(c.calendar().zone)))
}

func (c *compiler) currentDate([]*node) *node {
	return constant(plugin.Date(c.now.In(c.calendar().zone)))
}

func isoWeekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

func datePart(part func(time.Time) int) builder {
	return func(c *compiler, args []*node) *node {
		calendar := c.calendar()
		return strict(plugin.KindInt, func(v []plugin.Value) plugin.Value {
			return plugin.Int(int64(part(calendar.read(v[0]))))
		}, c.moment(args[0]))
	}
}

// clockPart is like datePart, and takes a time of day too.
func clockPart(part func(time.Time) int) builder {
	return func(c *compiler, args []*node) *node {
		if args[0].Kind == plugin.KindTime {
			args[0] = c.coerce(args[0], plugin.KindTimestamp, 0)
		}
		return datePart(part)(c, args)
	}
}

// A unit is so many months, or days, or else a fixed length that divides a day.
type unit struct {
	months, days int
	length       time.Duration
}

func (c *compiler) unit(n *node) unit {
	name := c.literal(n, "the unit")
	u, ok := map[string]unit{
		"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1}, "week": {days: 7}, "day": {days: 1},
		"hour": {length: time.Hour}, "minute": {length: time.Minute}, "second": {length: time.Second},
		"millisecond": {length: time.Millisecond}, "microsecond": {length: time.Microsecond},
	}[strings.TrimSuffix(strings.ToLower(name), "s")]
	if !ok {
		c.errorf(n.at, "the unit must be year, quarter, month, week, day, hour, minute, second, millisecond or microsecond")
		return unit{days: 1}
	}
	return u
}

// add returns t moved by count units. A day that the new month lacks becomes its last.
func (u unit) add(t time.Time, count int64) (_ time.Time, ok bool) {
	const mostDays = 10_000 * 366
	if u.length > 0 {
		perDay := int64(24 * time.Hour / u.length)
		days, rest := count/perDay, time.Duration(count%perDay)*u.length
		moved := time.Unix(t.Unix()+days*24*60*60, int64(t.Nanosecond())).Add(rest)
		return moved.In(t.Location()), days > -mostDays && days < mostDays
	}
	if count < -mostDays || count > mostDays {
		return t, false
	}
	year, month, day := t.Date()
	if u.days > 0 {
		return onDay(year, month, day+int(count)*u.days, clockOf(t), t.Location()), true
	}
	month += time.Month(int(count) * u.months)
	last := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return onDay(year, month, min(day, last), clockOf(t), t.Location()), true
}

func clockOf(t time.Time) time.Duration {
	hour, minute, second := t.Clock()
	return time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(t.Nanosecond())
}

// onDay returns the time at which the clocks of zone show a reading or, if they skip it,
// the time as far after the jump. [time.Date] may go back instead.
func onDay(year int, month time.Month, day int, clock time.Duration, zone *time.Location) time.Time {
	seconds, nanos := int(clock/time.Second), int(clock%time.Second)
	t := time.Date(year, month, day, 0, 0, seconds, nanos, zone)
	_, offset := t.Zone()
	short := time.Date(year, month, day, 0, 0, seconds, 0, time.UTC).Unix() - (t.Unix() + int64(offset))
	return t.Add(time.Duration(max(short, 0)) * time.Second)
}

// between returns how many whole units lie between two times, as add counts them.
func (u unit) between(from, to time.Time) int64 {
	if to.Before(from) {
		return -u.between(to, from)
	}
	var count int64
	switch seconds := to.Unix() - from.Unix(); {
	case u.length >= time.Second:
		count = seconds / int64(u.length/time.Second)
	case u.length > 0:
		count = seconds*int64(time.Second/u.length) + int64(to.Nanosecond()-from.Nanosecond())/int64(u.length)
	case u.days > 0:
		count = (seconds/(24*60*60) + 1) / int64(u.days) // a day may be short of 24 hours
	default:
		count = int64((to.Year()-from.Year())*12+int(to.Month()-from.Month())) / int64(u.months)
	}
	for ; count > 0; count-- {
		if reached, ok := u.add(from, count); !ok || !reached.After(to) {
			break
		}
	}
	return count
}

// start returns the beginning of the unit that t lies in. Weeks begin on Monday.
func (u unit) start(t time.Time) time.Time {
	year, month, day := t.Date()
	switch {
	case u.length > 0:
		return t.Add(-(clockOf(t) % u.length))
	case u.months > 0:
		month, day = month-(month-1)%time.Month(u.months), 1
	case u.days > 1:
		day -= isoWeekday(t) - 1
	}
	return onDay(year, month, day, 0, t.Location())
}

func (c *compiler) dateAdd(args []*node) *node {
	m, calendar, x, u := c.machine, c.calendar(), c.moment(args[0]), c.unit(args[2])
	kind := x.Kind
	if kind == plugin.KindDate && u.length > 0 {
		kind = plugin.KindTimestamp
	}
	return strict(kind, func(v []plugin.Value) plugin.Value {
		t, ok := u.add(calendar.read(v[0]), v[1].Int())
		if !ok {
			return m.fail(errDateRange)
		}
		return m.check(momentOf(kind, t))
	}, x, c.integer(args[1]))
}

func (c *compiler) dateDiff(args []*node) *node {
	calendar, from, to, u := c.calendar(), args[0], args[1], c.unit(args[2])
	if from, to = c.moment(from), c.moment(to); from.Kind == plugin.KindInstant || to.Kind == plugin.KindInstant {
		from, to = c.instant(args[0]), c.instant(args[1])
	}
	return strict(plugin.KindInt, func(v []plugin.Value) plugin.Value {
		return plugin.Int(u.between(calendar.read(v[0]), calendar.read(v[1])))
	}, from, to)
}

func (c *compiler) dateTrunc(args []*node) *node {
	m, calendar, x, u := c.machine, c.calendar(), c.moment(args[0]), c.unit(args[1])
	return strict(x.Kind, func(v []plugin.Value) plugin.Value {
		return m.check(momentOf(x.Kind, u.start(calendar.read(v[0]))))
	}, x)
}

// instant takes what moment does, as a point in time.
func (c *compiler) instant(n *node) *node {
	if !texts.has(n.Kind) && !n.untyped() {
		n = c.moment(n)
	}
	return c.coerce(n, plugin.KindInstant, only(plugin.KindInstant))
}

func toUnix(count func(time.Time) int64) builder {
	return func(c *compiler, args []*node) *node {
		return strict(plugin.KindInt, func(v []plugin.Value) plugin.Value {
			return plugin.Int(count(time.Unix(v[0].Unix())))
		}, c.instant(args[0]))
	}
}

func fromUnix(perSecond int64) builder {
	return func(c *compiler, args []*node) *node {
		m, calendar := c.machine, c.calendar()
		return strict(plugin.KindInstant, func(v []plugin.Value) plugin.Value {
			const farOutside = 1 << 40
			seconds := min(max(v[0].Int()/perSecond, -farOutside), farOutside)
			t := time.Unix(seconds, v[0].Int()%perSecond*(1e9/perSecond))
			return m.check(momentOf(plugin.KindInstant, t.In(calendar.zone)))
		}, c.integer(args[0]))
	}
}
