package page

import (
	"bytes"
	"context"
	"encoding/json/jsontext"

	"usher/internal/cdp"
)

type node struct {
	BackendID   int64  `json:"backendNodeId"`
	RootType    string `json:"shadowRootType"`
	Children    []node `json:"children"`
	ShadowRoots []node `json:"shadowRoots"`
}

// deepestTree keeps a reply within the nesting that Chromium can serialise.
const deepestTree = 90

// AdoptClosedRoots hands the document's closed shadow roots, which no script can
// find, to usherDom. It returns how many there are. It reads the whole tree, so
// it costs about as much as a snapshot.
func (d *Document) AdoptClosedRoots(ctx context.Context) (int, error) {
	document, err := d.Handle(ctx, "() => document")
	if err != nil {
		return 0, err
	}
	var described struct {
		Node jsontext.Value `json:"node"`
	}
	err = d.Session.Call(ctx, "DOM.describeNode", cdp.Params{"objectId": document, "depth": deepestTree, "pierce": true}, &described)
	if err != nil || !bytes.Contains(described.Node, []byte(`"shadowRootType":"closed"`)) {
		return 0, asGone(err)
	}
	var top node
	if err := (cdp.Message{Body: described.Node}).Decode(&top); err != nil {
		return 0, err
	}
	var roots []any
	for queue := []node{top}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		queue = append(append(queue, n.ShadowRoots...), n.Children...)
		if n.RootType != "closed" {
			continue
		}
		// A root that has been removed meanwhile no longer matters.
		if root, err := d.Resolve(ctx, n.BackendID); err == nil {
			roots = append(roots, root)
		}
	}
	return len(roots), d.Call(ctx, "(...roots) => roots.forEach(root => usherDom.adopt(root))", nil, roots...)
}
