package main

import (
	"fmt"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/sluice-etl/sluice/bench/internal/page"
)

// chart draws a bar for each result.
func chart(rows []row, size int, path string) error {
	const barWidth = 11
	p := page.NewPlot(fmt.Sprintf("Seconds for %s rows (shorter is better)", page.Count(size)))
	var titles []string
	var longest float64
	for _, r := range slices.Backward(rows) {
		y := float64(len(titles))
		titles = append(titles, r.title)
		for i, result := range r.results {
			wall, caption := result.Wall.Seconds(), seconds(result.Wall)
			if result.Err != nil {
				caption = "failed"
			}
			bar, err := plotter.NewBarChart(plotter.Values{wall}, barWidth)
			if err != nil {
				return err
			}
			bar.Horizontal, bar.XMin, bar.Color, bar.LineStyle.Width = true, y, page.Color(i), 0
			bar.Offset = barWidth/2.0 - vg.Length(i)*barWidth
			label, err := plotter.NewLabels(plotter.XYLabels{XYs: plotter.XYs{{X: wall, Y: y}}, Labels: []string{caption + ", " + result.Tool}})
			if err != nil {
				return err
			}
			label.Offset = vg.Point{X: 4, Y: bar.Offset}
			style := &label.TextStyle[0]
			style.Font.Variant, style.Font.Size, style.YAlign = "Sans", 9, text.YCenter
			p.Add(bar, label)
			longest = max(longest, wall)
		}
	}
	p.NominalY(titles...)
	p.Y.Padding = 10
	p.X.Max, p.Y.Min, p.Y.Max = longest*1.05, -0.6, float64(len(rows))-0.5
	return page.Save(path, 640, vg.Length(70+len(rows)*(2*barWidth+8)), p)
}
