// Package acceptance holds the tests that span connectors, or run the real command.
//
// The variable SLUICE_SEED changes the seed of those that are random. SLUICE_KILLS is how
// many times the crash test kills the command:
//
//	SLUICE_KILLS=1000 go test ./internal/acceptance -run Killed -v -timeout 30m
package acceptance
