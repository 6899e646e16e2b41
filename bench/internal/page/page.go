// Package page puts tables and charts into the documentation.
package page

import (
	"fmt"
	"image/color"
	"os"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
)

// Table renders rows as Markdown. The first row is the header, and the columns that
// follow the first few hold figures.
func Table(textColumns int, rows [][]string) string {
	var b strings.Builder
	for i, row := range rows {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&b, "|%s%s\n", strings.Repeat("---|", textColumns), strings.Repeat("--:|", len(row)-textColumns))
		}
	}
	return b.String()
}

// Count writes a number with commas between its thousands.
func Count(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", Count(n/1000), n%1000)
}

// Replace rewrites the part of a file between <!-- name --> and <!-- /name -->.
func Replace(path, name, text string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	start, end := "<!-- "+name+" -->", "<!-- /"+name+" -->"
	before, rest, _ := strings.Cut(string(old), start)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s has no %s followed by %s", path, start, end)
	}
	return os.WriteFile(path, []byte(before+start+"\n"+text+end+after), 0o644)
}

// NewPlot returns a plot in the documentation's type.
func NewPlot(title string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.Padding = title, vg.Points(8)
	p.Title.TextStyle.Font.Variant, p.Legend.TextStyle.Font.Variant = "Sans", "Sans"
	p.Legend.TextStyle.Font.Size = vg.Points(10)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font.Variant, axis.Tick.Label.Font.Variant = "Sans", "Sans"
		axis.Label.TextStyle.Font.Size = vg.Points(10)
	}
	return p
}

// Color returns the nth of a few colours that the colour-blind can tell apart. The first is Sluice's.
func Color(n int) color.Color {
	return []color.RGBA{{0, 114, 178, 255}, {170, 170, 170, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}}[n]
}
