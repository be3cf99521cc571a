package curves

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxWeight is far beyond the ratio at which a lighter column gets no part of any real cube.
const MaxWeight = 100

// Reduced returns weights in their lowest terms, or nil where they are all equal.
// So 6,2 is the same order as 3,1, and 2,2 the same as none.
func Reduced(weights []int) []int {
	if len(weights) == 0 || slices.Min(weights) == slices.Max(weights) {
		return nil
	}
	divisor := 0
	for _, weight := range weights {
		for weight > 0 {
			divisor, weight = weight, divisor%weight
		}
	}
	reduced := make([]int, len(weights))
	for i, weight := range weights {
		reduced[i] = weight / divisor
	}
	return reduced
}

// FormatWeights spells weights as ParseWeights reads them.
func FormatWeights(weights []int) string {
	texts := make([]string, len(weights))
	for i, weight := range weights {
		texts[i] = strconv.Itoa(weight)
	}
	return strings.Join(texts, ",")
}

// ParseWeights reads a list such as "3,1". An empty text gives nil.
func ParseWeights(text string) ([]int, error) {
	if text == "" {
		return nil, nil
	}
	var weights []int
	for item := range strings.SplitSeq(text, ",") {
		weight, err := strconv.Atoi(strings.TrimSpace(item))
		if err != nil || weight < 1 || weight > MaxWeight {
			return nil, fmt.Errorf("%q is not a list of whole numbers from 1 to %d; give one for each column, as in 3,1", text, MaxWeight)
		}
		weights = append(weights, weight)
	}
	return weights, nil
}

// Shares returns the part of the curve that each of so many columns gets.
func Shares(columns int, weights []int) []float64 {
	if weights == nil {
		weights = slices.Repeat([]int{1}, columns)
	}
	total := 0
	for _, weight := range weights {
		total += weight
	}
	shares := make([]float64, columns)
	for i, weight := range weights {
		shares[i] = float64(weight) / float64(total)
	}
	return shares
}
