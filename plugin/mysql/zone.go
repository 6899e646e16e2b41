package mysql

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// The server sends and takes a TIMESTAMP as a wall-clock value in the session's zone, where
// an hour can come twice. Moving the session to UTC would cure that, but also change what
// NOW() and date literals mean in users' SQL, defaults and triggers. So a TIMESTAMP is read
// through UNIX_TIMESTAMP, and written with the zone pinned at its present offset.

// A zone is a session's time zone.
type zone struct {
	name string
	// offset is the present one, in seconds.
	offset int64
	// fixed says that it is known never to have had another.
	fixed bool
}

func (c *conn) zone(ctx context.Context) (z zone, err error) {
	if c.knownZone != nil {
		return *c.knownZone, nil
	}
	const query = "SELECT @@time_zone, @@system_time_zone, TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())"
	err = c.ask(ctx, query, nil, func(row []plugin.Value) error {
		z.name, z.offset = row[0].String(), integer(row[2])
		z.fixed = strings.Contains(z.name, ":") || z.name == "UTC" || z.name == "SYSTEM" && row[1].String() == "UTC"
		known := z
		c.knownZone = &known
		return nil
	})
	return z, err
}

// pin keeps the session at z's present offset for all dates, until it is restored.
func (c *conn) pin(ctx context.Context, z *zone) error {
	if z.fixed {
		return nil
	}
	z.fixed = true
	c.undo = append(c.undo, "SET time_zone = "+literal(z.name))
	_, err := c.run(ctx, "SET time_zone = '"+offsetName(z.offset)+"'")
	return err
}

func offsetName(offset int64) string {
	return time.Unix(0, 0).In(time.FixedZone("", int(offset))).Format("-07:00")
}

// offsetAt returns the expression for the session's offset, in seconds, at a Unix time.
func offsetAt(unix int64) string {
	return fmt.Sprintf("TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(%[1]d)) - %[1]d", unix)
}

// wallClock returns what clocks at an offset show at an instant.
func wallClock(instant plugin.Value, offset int64) plugin.Value {
	seconds, nanos := instant.Unix()
	return plugin.UnixTimestamp(seconds+offset, nanos)
}

// localize replaces the instants among args with the wall-clock values that the server
// takes for them. Around a change of offset there are none, and it pins the zone.
func (c *conn) localize(ctx context.Context, z *zone, args []plugin.Value) ([]plugin.Value, error) {
	const margin = 3 * 60 * 60
	offsets, steady := make([]int64, len(args)), true
	for i, arg := range args {
		if arg.Kind() != plugin.KindInstant || z.fixed {
			continue
		}
		seconds, _ := arg.Unix()
		query := "SELECT " + offsetAt(seconds-margin) + ", " + offsetAt(seconds+margin)
		err := c.ask(ctx, query, nil, func(row []plugin.Value) error {
			offsets[i], steady = integer(row[0]), steady && !row[0].IsNull() && row[0].Equal(row[1])
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	local := make([]plugin.Value, len(args))
	for i, arg := range args {
		if !steady || z.fixed {
			offsets[i] = z.offset
		}
		if local[i] = arg; arg.Kind() == plugin.KindInstant {
			local[i] = wallClock(arg, offsets[i])
		}
	}
	if steady {
		return local, nil
	}
	return local, c.pin(ctx, z)
}
