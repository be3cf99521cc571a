package render

import "testing"

func TestANameStaysTextInASpreadsheet(t *testing.T) {
	for _, name := range []string{"=1+1", " +1", "-a", "@a", "007", "1e5", ".5", "(12)", "$5", "5€", "2030-01-07", "mar-1", "Sept2", "1jan", "1 pm", "TRUE", "#N/A", "'a"} {
		if got := textCell(name); got != "'"+name {
			t.Errorf("%q becomes %q", name, got)
		}
	}
	for name, want := range map[string]string{
		"": "", "orders": "orders", "may": "may", "market2": "market2", "2030_orders": "2030_orders", "./1": "./1", "/1": "/1", "a;b": "a;b", "a;=1+1": "a;'=1+1",
	} {
		if got := textCell(name); got != want {
			t.Errorf("%q becomes %q, want %q", name, got, want)
		}
	}
}
