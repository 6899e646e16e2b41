package expr

import (
	"maps"
	"slices"
)

// FunctionNames lets the tests see that the manual shows every function.
func FunctionNames() []string { return slices.Sorted(maps.Keys(functions())) }
