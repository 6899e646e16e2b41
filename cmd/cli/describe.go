package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/internal/jobfile/describe"
)

func (a *app) pluginsCommand() *cobra.Command {
	var schema, markdown bool
	cmd := &cobra.Command{
		Use:       "plugins [NAME...]",
		Short:     "List the plugins, or the parameters of those named",
		Example:   a.examples(`plugins`, `plugins mysqlreader`, `plugins --schema > job.schema.json`),
		Args:      cobra.OnlyValidArgs,
		ValidArgs: a.registry.Names(),
		RunE: action(func(_ context.Context, names []string) error {
			switch {
			case schema:
				text, err := describe.Schema(a.registry)
				if err == nil {
					_, err = fmt.Fprintf(a.stdout, "%s\n", text)
				}
				return err
			case markdown:
				_, err := fmt.Fprint(a.stdout, describe.Reference(a.registry))
				return err
			case len(names) == 0:
				return a.listPlugins()
			default:
				return a.listParams(names)
			}
		}),
	}
	cmd.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of job files, for editors")
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print every key of job files as a Markdown page")
	cmd.MarkFlagsMutuallyExclusive("schema", "markdown")
	return cmd
}

func (a *app) listPlugins() error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, role := range []jobfile.Role{jobfile.Reader, jobfile.Transformer, jobfile.Writer} {
		fmt.Fprintf(table, "%ss:\n", role)
		for _, f := range jobfile.Plugins(a.registry, role) {
			fmt.Fprintf(table, "  %s\t%s\n", f.Name, f.Summary)
		}
	}
	fmt.Fprintf(table, "\n\"%s plugins NAME\" lists a plugin's parameters.\n", a.Name)
	return table.Flush()
}

func (a *app) listParams(names []string) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, name := range names {
		f, _ := a.registry.Lookup(name)
		fmt.Fprintf(table, "%s: %s\n", f.Name, f.Summary)
		for _, p := range describe.Params(f) {
			if p.Required {
				p.Type += ", required"
			}
			fmt.Fprintf(table, "  %s\t%s\t%s\n", p.Key, p.Type, p.Doc)
		}
	}
	return table.Flush()
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: action(func(context.Context, []string) error {
			_, err := fmt.Fprintln(a.stdout, a.Name, a.version())
			return err
		}),
	}
}

func (a *app) version() string {
	version := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(a.Version, version), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
