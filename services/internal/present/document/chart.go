package document

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"evenkeel.dev/evenkeel/services/internal/present/report"
)

// The measures of the charts, in pixels.
const (
	barsLeft, barsWidth, barPitch   = 190, 400, 32
	plotLeft, plotWidth, plotHeight = 60, 650, 200
	plotTop, legendPitch            = 10, 20
)

var (
	toneColours = map[Tone]string{Given: "#64748b", Proposed: "#0d9488", Aside: "#cbd5e1"}
	lineColours = []string{"#64748b", "#0d9488", "#d97706", "#7c3aed", "#db2777", "#2563eb"}
)

type barChart struct {
	Title  string
	Height int
	Bars   []drawnBar
}

type drawnBar struct {
	Bar
	Colour        string
	Y, Width, End int
}

func barChartOf(s Section) barChart {
	chart, scale := barChart{Title: s.Title, Height: barPitch*len(s.Bars) + 8}, s.Scale
	for _, bar := range s.Bars {
		scale = max(scale, bar.Value)
	}
	for i, bar := range s.Bars {
		width := int(math.Round(barsWidth * bar.Value / cmp.Or(scale, 1)))
		chart.Bars = append(chart.Bars, drawnBar{bar, toneColours[bar.Tone], 8 + i*barPitch, width, barsLeft + width + 8})
	}
	return chart
}

type lineChart struct {
	Title, Top, From, To string
	Height               int
	Lines                []drawnLine
}

type drawnLine struct {
	Label, Colour, Points string
	LegendY               int
}

func lineChartOf(s Section) lineChart {
	var top float64
	for _, line := range s.Lines {
		top = slices.Max(append([]float64{top}, line.Values...))
	}
	top = cmp.Or(top, 1)
	legend := plotTop + plotHeight + 2*legendPitch
	chart := lineChart{
		Title: s.Title, Top: fmt.Sprintf("%.4g", top), From: report.Stamp(s.Lines[0].From), To: report.Stamp(s.Lines[0].To),
		Height: legend + legendPitch*len(s.Lines),
	}
	for i, line := range s.Lines {
		var points strings.Builder
		for at, value := range line.Values {
			x := plotLeft + plotWidth*float64(at)/float64(max(len(line.Values)-1, 1))
			fmt.Fprintf(&points, "%.1f,%.1f ", x, plotTop+plotHeight*(1-value/top))
		}
		chart.Lines = append(chart.Lines, drawnLine{line.Label, lineColours[i%len(lineColours)], points.String(), legend + i*legendPitch})
	}
	return chart
}
