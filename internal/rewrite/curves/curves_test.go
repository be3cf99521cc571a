package curves

import (
	"slices"
	"testing"
)

func TestWeightsShareOutTheBits(t *testing.T) {
	for _, c := range []struct{ weights, want []int }{
		{[]int{1, 1}, []int{0, 1, 0, 1, 0, 1, 0, 1}},
		{[]int{3, 1}, []int{0, 0, 1, 0, 0, 0, 1, 0}},
		{[]int{1, 2}, []int{0, 1, 1, 0, 1, 1, 0, 1}},
		{[]int{4, 2, 1}, []int{0, 1, 0, 2, 0, 1, 0, 0}},
	} {
		if got := turnsOf(c.weights)[:len(c.want)]; !slices.Equal(got, c.want) {
			t.Errorf("the weights %v take turns as %v, want %v", c.weights, got, c.want)
		}
	}
}

func TestEachStretchOfAWeightedCurveIsABoxOfItsProportions(t *testing.T) {
	const side = 64
	for _, hilbert := range []bool{false, true} {
		ranks := make([][]uint16, 2)
		order := make([]int, side*side)
		for point := range order {
			order[point] = point
			ranks[0] = append(ranks[0], uint16(point/side<<10))
			ranks[1] = append(ranks[1], uint16(point%side<<10))
		}
		keys := make([]uint64, len(order))
		New(2, []int{3, 1}, hilbert).Place(keys, ranks)
		slices.SortFunc(order, func(a, b int) int { return int(keys[a]>>16) - int(keys[b]>>16) })

		// Of the four bits that make 16 stretches, the first column gets three.
		for stretch := range slices.Chunk(order, len(order)/16) {
			for _, point := range stretch {
				if point/side/8 != stretch[0]/side/8 || point%side/32 != stretch[0]%side/32 {
					t.Fatalf("hilbert=%t: the points %d and %d are in one stretch, and in different boxes", hilbert, point, stretch[0])
				}
			}
		}
	}
}

func TestWeightsAreReadAndReduced(t *testing.T) {
	for text, want := range map[string]string{"3,1": "3,1", "90, 10": "9,1", "2,2": "", "7": "", "": "", "6,4,2": "3,2,1"} {
		weights, err := ParseWeights(text)
		if got := FormatWeights(Reduced(weights)); err != nil || got != want {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"0,1", "-1,1", "0.9,0.1", "3,", "101,1", "a"} {
		if _, err := ParseWeights(text); err == nil {
			t.Errorf("%q is taken for weights", text)
		}
	}
}
