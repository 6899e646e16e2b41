// Package page puts tables and charts into the documentation.
package page

import (
	"fmt"
	"image/color"
	"os"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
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
	p.Legend.TextStyle.Font.Size, p.Legend.ThumbnailWidth = vg.Points(9), vg.Points(12)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font.Variant, axis.Tick.Label.Font.Variant = "Sans", "Sans"
		axis.Label.TextStyle.Font.Size = vg.Points(10)
	}
	return p
}

// Save draws plots side by side, as SVG.
func Save(path string, width, height vg.Length, plots ...*plot.Plot) error {
	image := vgsvg.New(width, height)
	whole := draw.New(image)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	tiles := draw.Tiles{Rows: 1, Cols: len(plots), PadX: 20, PadTop: 6, PadBottom: 6, PadLeft: 8, PadRight: 16}
	for i, canvas := range plot.Align([][]*plot.Plot{plots}, tiles, whole)[0] {
		plots[i].Draw(canvas)
	}
	var svg strings.Builder
	if _, err := image.WriteTo(&svg); err != nil {
		return err
	}
	// The text was laid out in a font that few readers have, and these have its widths.
	text := strings.ReplaceAll(svg.String(), "font-family:Liberation Sans", "font-family:Liberation Sans,Arial,Helvetica,sans-serif")
	return os.WriteFile(path, []byte(text), 0o644)
}

// Color returns the nth of a few colours that the colour-blind can tell apart. The first is Sluice's.
func Color(n int) color.Color {
	return []color.RGBA{{0, 114, 178, 255}, {170, 170, 170, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}}[n]
}
