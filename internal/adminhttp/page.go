package adminhttp

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed page
var page embed.FS

// pageHandler serves the page's files to anyone. They hold no data: the page
// asks for a token, and gets all that it shows from the API.
func pageHandler() http.Handler {
	files, _ := fs.Sub(page, "page") // it fails only for an invalid path
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	return mux
}
