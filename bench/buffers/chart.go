package main

import (
	"errors"
	"fmt"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/sluice-etl/sluice/bench/internal/lab"
	"github.com/sluice-etl/sluice/bench/internal/page"
)

// chart draws three panels: the hand-over on one core and on two, and the CSV job.
func chart(s *sweep, job []lab.Result, path string) error {
	var panels []*plot.Plot
	var errs []error
	for cores := 1; cores <= 2; cores++ {
		p := panel("Hand-over on "+coresName(cores), "ns per record")
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, ticks(3, 10, 30, 100, 300, 1000, 3000)
		p.Y.Min, p.Y.Max = 3, 5000
		colors := []int{0, 2, 3, 1}
		for _, v := range s.variants {
			name := v.record
			if v.batches == "" {
				name += ", Go channel"
			} else if v.batches != "2" || v.limiter != "off" {
				continue
			}
			errs = append(errs, addLine(p, name, colors[0], s.sizes, func(i int) float64 { return s.nanos[point{v, cores, s.sizes[i]}] }))
			colors = append(colors[1:], colors[0])
		}
		panels = append(panels, p)
	}
	p := panel("CSV to CSV", "seconds")
	errs = append(errs,
		addLine(p, "wall", 0, s.sizes, func(i int) float64 { return job[i].Wall.Seconds() }),
		addLine(p, "CPU", 2, s.sizes, func(i int) float64 { return job[i].CPU.Seconds() }))
	p.Y.Min, p.Y.Max = 0, p.Y.Max*1.1
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return page.Save(path, 800, 290, append(panels, p)...)
}

func panel(title, unit string) *plot.Plot {
	p := page.NewPlot(title)
	p.X.Label.Text, p.Y.Label.Text, p.Legend.Top = "records per batch", unit, true
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, ticks(1, 8, 32, 128, 512, 8192)
	return p
}

func ticks(values ...float64) plot.ConstantTicks {
	var marks plot.ConstantTicks
	for _, v := range values {
		marks = append(marks, plot.Tick{Value: v, Label: fmt.Sprint(v)})
	}
	return marks
}

func addLine(p *plot.Plot, name string, color int, sizes []int, y func(i int) float64) error {
	points := make(plotter.XYs, len(sizes))
	for i, size := range sizes {
		points[i] = plotter.XY{X: float64(size), Y: y(i)}
	}
	line, dots, err := plotter.NewLinePoints(points)
	if err != nil {
		return err
	}
	line.Color, line.Width = page.Color(color), 1.5
	dots.Color, dots.Shape, dots.Radius = line.Color, draw.CircleGlyph{}, 2
	p.Add(line, dots)
	p.Legend.Add(name, line)
	return nil
}
