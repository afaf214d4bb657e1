package objectname

import "testing"

func TestANameMatchesByWholeParts(t *testing.T) {
	for name, want := range map[string]bool{
		"Deployment/shop/web": true, "shop/web": true, "web": true,
		"": false, "eb": false, "op/web": false, "/web": false, "shop": false, "apps/Deployment/shop/web": false,
	} {
		if got := Matches("Deployment/shop/web", name); got != want {
			t.Errorf("%q: got %t", name, got)
		}
	}
}
