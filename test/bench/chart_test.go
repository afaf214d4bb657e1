package bench_test

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// charted are drawn two to a row.
var charted = []*measure{smallReaction, largeReaction, burstTime, burstCPU, settledCPU, settledMemory}

const (
	margin, panelWidth, lineHeight = 16, 420, 20
	labelWidth, longestBar         = 80, 240
)

// chart draws a panel of bars for each measure, on a linear scale of its own.
func (all report) chart() string {
	shown := slices.DeleteFunc(slices.Clone(charted), func(m *measure) bool { return len(all.of(m)) == 0 })
	bars := 0
	for _, m := range shown {
		bars = max(bars, len(all.of(m)))
	}
	panelHeight := (bars + 2) * lineHeight
	width, height := 2*margin+2*panelWidth, margin+(len(shown)+1)/2*panelHeight
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d"`+
		` font-family="sans-serif" font-size="13" fill="#1f2328">
<title>evenkeel beside other autoscalers; shorter is better</title>
<rect width="100%%" height="100%%" fill="#fff"/>
`, width, height)
	for i, m := range shown {
		fmt.Fprintf(&out, "<g transform=\"translate(%d %d)\">\n%s</g>\n", margin+i%2*panelWidth, margin+i/2*panelHeight, all.of(m).panel(m))
	}
	return out.String() + "</svg>\n"
}

func (all report) panel(m *measure) string {
	var out strings.Builder
	text := func(x float64, line int, attributes, words string) {
		fmt.Fprintf(&out, "<text x=\"%.0f\" y=\"%d\"%s>%s</text>\n", x, line*lineHeight+12, attributes, html.EscapeString(words))
	}
	text(0, 0, ` font-weight="bold"`, fmt.Sprintf("%s (%s)", m.title, m.unit))
	var most float64
	for _, r := range all {
		most = max(most, r.figures[m])
	}
	for i, r := range all {
		colour, length := "#8c959f", 0.0
		if r.setting == ours {
			colour = "#0969da"
		}
		text(0, i+1, "", r.setting)
		if value := r.figures[m]; value > 0 {
			length = max(longestBar*value/most, 1)
			fmt.Fprintf(&out, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"14\" fill=%q/>\n",
				labelWidth, (i+1)*lineHeight, length, colour)
		}
		text(labelWidth+length+6, i+1, "", r.figure(m))
	}
	return out.String()
}
