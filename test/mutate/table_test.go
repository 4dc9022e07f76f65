package main

import "testing"

// Running the mutations is slow; noticing that one has gone stale is not.
func TestEveryMutationStillApplies(t *testing.T) {
	all, err := readTables("../..")
	if err != nil || len(all) == 0 {
		t.Fatalf("%d mutations: %v", len(all), err)
	}
	for _, m := range all {
		if _, _, err := m.edit("../.."); err != nil {
			t.Error(err)
		}
	}
}
