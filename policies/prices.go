package policies

import (
	"strconv"

	"github.com/maintainer/maintainer/internal/prices"
)

var price = unset(kind[float64]{prices.Parse, showPrice, form{scalar: "number"}}, none)

func showPrice(price float64) string { return strconv.FormatFloat(price, 'f', -1, 64) }
