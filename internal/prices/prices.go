// Package prices holds what a policy says that storage, requests and time cost.
package prices

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A List has a zero for each price that is not given.
type List struct {
	Currency string

	StorageGiBMonth float64
	Per1000Requests float64
	ComputeHour     float64
}

// IsEmpty reports whether no price is given.
func (l List) IsEmpty() bool { return l == List{Currency: l.Currency} }

// maxPrice keeps every product finite, which JSON requires.
const maxPrice = 1e12

// Parse reads one price.
func Parse(text string) (float64, error) {
	price, err := strconv.ParseFloat(text, 64)
	if err != nil || !(price >= 0 && price <= maxPrice) {
		return 0, fmt.Errorf("%q is not a price; write a number with a decimal point and no currency, such as 0.023", text)
	}
	return price, nil
}

// Spell words an amount of money for people.
func Spell(amount float64, currency string) string {
	number := fmt.Sprintf("%.2f", amount)
	if amount != 0 && math.Abs(amount) < 0.005 {
		number = "under 0.01"
	}
	return strings.TrimSpace(number + " " + currency)
}
