package catalogue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider"
)

// watch returns a function that lets time pass, and checks the last report's prices and problem.
func watch(t *testing.T, feed Feed, recalled provider.Inventory) func(after time.Duration, prices, problem string) {
	reports := make(chan provider.Inventory, 1000)
	go feed.Watch(t.Context(), func() provider.Inventory { return recalled }, func(i provider.Inventory) { reports <- i })
	var last provider.Inventory
	return func(after time.Duration, prices, problem string) {
		t.Helper()
		time.Sleep(after)
		for synctest.Wait(); len(reports) > 0; {
			last = <-reports
		}
		got := ""
		for _, m := range last.MachineTypes {
			got += fmt.Sprintf("%d/%d", m.Zones[0].OnDemand, m.Zones[0].Spot)
		}
		if got != prices || (problem == "") != (len(last.Problems) == 0) || !strings.Contains(fmt.Sprint(last.Problems), problem) {
			t.Fatalf("got %q and %v, want %q and %q", got, last.Problems, prices, problem)
		}
	}
}

func TestAChangedFileIsReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := write(t, filepath.Join(t.TempDir(), "types"), "machineTypes: [{name: a, hourlyPrice: 1, "+size+"}]")
		expect := watch(t, FileFeed{Path: path, Interval: time.Second}, provider.Inventory{})
		expect(0, "1000000/0", "")
		write(t, path, "machineTypes: [{name: a, hourly")
		expect(time.Second, "1000000/0", "the machine types last read are still used")
		write(t, path, "machineTypes: [{name: a, hourlyPrice: 0.5, "+size+"}]")
		expect(time.Second, "500000/0", "")
		must(0, os.Remove(path))
		expect(time.Second, "500000/0", "no such file")
	})
}

// priceList answers each refresh with the next of its prices.
type priceList chan events.ZonePrice

func (l priceList) MachineTypes(context.Context) ([]events.MachineType, error) {
	select {
	case price := <-l:
		return []events.MachineType{{Name: "a", Zones: []events.ZonePrice{price}}}, nil
	default:
		return nil, errors.New("503")
	}
}

func TestTheLastPricesStandWhileRefreshesFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		list := make(priceList, 1)
		feed := CloudFeed{Name: "aks", Cloud: list, Interval: time.Hour, Logger: slog.New(slog.DiscardHandler)}
		expect := watch(t, feed, provider.Inventory{
			Catalogue:    &events.Catalogue{Source: "aks", Refreshed: events.At(time.Now().Add(-30 * time.Hour))},
			MachineTypes: []events.MachineType{{Name: "a", Zones: []events.ZonePrice{{OnDemand: 900, Spot: 100}}}},
		})
		expect(0, "900/100", "are 30 hours old")
		list <- events.ZonePrice{OnDemand: 901, Spot: 101}
		expect(time.Minute, "901/100", "")
		list <- events.ZonePrice{OnDemand: 901, Spot: 102}
		expect(time.Hour, "901/102", "")
		list <- events.ZonePrice{}
		expect(time.Hour-44*time.Second, "901/102", "no machine type has a price")
		expect(4*time.Hour+10*time.Minute, "901/102", "are 5 hours old: read the machine types and prices of aks: 503")
	})
}
