package sqlcore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// adoptZone has a job for DataX that names no zone take that of its targets, as an INSERT
// would. If that is unknown, it notes why, for the columns that need one.
func (s *sink) adoptZone(ctx context.Context) error {
	if !s.dataX || s.env.Formats.Zone != nil {
		return nil
	}
	var common *time.Location
	for _, server := range s.shards.servers() {
		if server.ZoneOffset == nil {
			continue
		}
		name, zone, err := server.zone(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("ask %s for its time zone: %w", server.Label, err)
		case zone == nil:
			s.noZone = fmt.Errorf("the rules of the time zone of %s, %s, are unknown here", server.Label, name)
			return nil
		case common != nil && common.String() != zone.String():
			s.noZone = fmt.Errorf("the targets are in the time zones %s and %s", common, zone)
			return nil
		}
		common = zone
	}
	if common != time.UTC {
		s.env.Formats.Zone = common
	}
	return nil
}

// zone returns the name of the session's time zone, and its rules or nil. A name such as CST
// or SYSTEM says little, so the rules must give the server's own offsets over the decades.
func (s *server) zone(ctx context.Context) (name string, zone *time.Location, err error) {
	var moments []time.Time
	terms := []string{s.ZoneName}
	for at := time.Date(1971, 1, 15, 0, 0, 0, 0, time.UTC); at.Year() < 2038; at = at.AddDate(0, 3, 0) {
		moments, terms = append(moments, at), append(terms, s.ZoneOffset(at.Unix()))
	}
	var offsets []int
	err = s.with(ctx, func(c Conn) error {
		return c.Query(ctx, "SELECT "+strings.Join(terms, ", "), nil, func(row []plugin.Value) error {
			name, offsets = strings.Clone(row[0].String()), nil
			for _, offset := range row[1:] {
				offsets = append(offsets, int(offset.Int()))
			}
			return nil
		})
	})
	if err != nil {
		return "", nil, err
	}
	fits := func(zone *time.Location) bool {
		return slices.EqualFunc(moments, offsets, func(at time.Time, offset int) bool {
			_, its := at.In(zone).Zone()
			return its == offset
		})
	}
	if fits(time.UTC) {
		return name, time.UTC, nil
	}
	// Most of DataX's servers are in China, whose summer time of 1986 to 1991 no offset gives.
	for _, candidate := range []string{name, "Asia/Shanghai"} {
		if zone, err := time.LoadLocation(candidate); err == nil && fits(zone) {
			return name, zone, nil
		}
	}
	if fixed := time.FixedZone(moments[0].In(time.FixedZone("", offsets[0])).Format("GMT-07:00"), offsets[0]); fits(fixed) {
		return name, fixed, nil
	}
	return name, nil, nil
}

// needsZone reports whether a conversion relates a wall clock to instants. In DataX's jobs
// an integer is one.
func needsZone(from, to plugin.Kind) bool {
	isWall := func(k plugin.Kind) bool { return k >= plugin.KindDate && k < plugin.KindInstant }
	isInstant := func(k plugin.Kind) bool { return k == plugin.KindInstant || k == plugin.KindInt }
	return isWall(from) && isInstant(to) || isInstant(from) && isWall(to) || from == plugin.KindText && to == plugin.KindInstant
}
