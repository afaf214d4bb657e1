package report

import (
	"math"
	"strconv"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// HoursAMonth is what clouds take a month to be.
const HoursAMonth = 730

// Money writes a sum: a large one in whole units, with its thousands apart.
func Money(sum float64) string {
	if sum != 0 && math.Abs(sum) < 1 {
		return strconv.FormatFloat(sum, 'f', 3, 64)
	}
	if math.Abs(sum) < 100 {
		return strconv.FormatFloat(sum, 'f', 2, 64)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", sum)
}

// Percent writes a share, or nothing if the whole is zero.
func Percent(part, whole float64) string {
	if whole == 0 {
		return ""
	}
	return strconv.FormatFloat(100*part/whole, 'f', 0, 64) + "%"
}
