package web

import "embed"

// Portal holds portal/*: the styles, scripts and icon of the owner's pages.
//
//go:embed portal
var Portal embed.FS
