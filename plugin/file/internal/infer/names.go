package infer

import (
	"cmp"
	"fmt"
	"slices"
)

// ColumnNames makes the cells of a header into names: an empty one is called after its
// position, as "column3" is, and a repeated one gets a number, as "total_2" has.
func ColumnNames(header []string) []string {
	names := slices.Clone(header)
	taken, used, numbers := map[string]bool{}, map[string]bool{"": true}, map[string]int{}
	for _, name := range header {
		taken[name] = true
	}
	for i, name := range header {
		if !used[name] {
			used[name] = true
			continue
		}
		base := cmp.Or(name, fmt.Sprintf("column%d", i+1))
		for name = base; taken[name]; name = fmt.Sprintf("%s_%d", base, numbers[base]+1) {
			numbers[base]++
		}
		names[i], taken[name] = name, true
	}
	return names
}
