package parquet

import (
	"context"
	"math"
	"slices"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// split divides a file's rows between row groups. It cuts inside one only to give each
// channel its share, because such a range must first find its place in every column, and
// some writers make one page of a whole chunk.
func (d *decoder) split(ctx context.Context, in *driver.Input, want int) ([]driver.Range, error) {
	f, err := d.open(ctx, in, true)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	edges := []int64{0}
	for i, group := range f.groups {
		edges = append(edges, edges[i]+group.NumRows)
	}
	channels := int(math.Ceil(float64(d.options.Env.Channels) * float64(in.Size) / float64(max(d.bytes, 1))))
	channels = max(min(channels, want), 1)
	cuts := appendCuts([]int64{0, f.rows}, edges, channels, f.rows/int64(channels)/4)
	if want > channels {
		cuts = appendCuts(cuts, edges, want, f.rows)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	ranges := []driver.Range{{}}
	for i, cut := range cuts[1:] {
		if ranges[i].Records = cut - ranges[i].Start; cut < f.rows {
			ranges[i].End = cut
			ranges = append(ranges, driver.Range{Start: cut})
		}
	}
	return ranges, nil
}

// appendCuts appends the rows that make n equal ranges, each moved to the nearest edge of
// a row group if that is near.
func appendCuts(cuts, edges []int64, n int, near int64) []int64 {
	for i := 1; i < n; i++ {
		cut := edges[len(edges)-1] * int64(i) / int64(n)
		at, _ := slices.BinarySearch(edges, cut)
		if at > 0 && cut-edges[at-1] <= edges[at]-cut {
			at--
		}
		if max(cut-edges[at], edges[at]-cut) <= near {
			cut = edges[at]
		}
		cuts = append(cuts, cut)
	}
	return cuts
}
