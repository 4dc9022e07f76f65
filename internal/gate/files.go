package gate

import (
	"errors"
	"io/fs"
	"net/http"
	"time"

	"usher/internal/scope"
)

// ServeFiles serves an agent's folder: GET, PUT and DELETE of the named file, or
// with no name, a list.
func ServeFiles(w http.ResponseWriter, r *http.Request, folder *scope.Folder, name string) {
	var err error
	switch reading := r.Method == http.MethodGet || r.Method == http.MethodHead; {
	case reading && name == "":
		err = listFiles(w, folder)
	case reading:
		err = getFile(w, r, folder, name)
	case r.Method == http.MethodPut && name != "":
		err = putFile(w, r, folder, name)
	case r.Method == http.MethodDelete && name != "":
		if err = folder.Remove(name); err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
	default:
		w.Header().Set("Allow", "GET, PUT, DELETE")
		writeJSON(w, http.StatusMethodNotAllowed, map[string]string{"error": "use GET, PUT or DELETE on /v1/files/NAME"})
	}
	if err != nil {
		writeJSON(w, statusOf(err), map[string]string{"error": err.Error()})
	}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return http.StatusNotFound
	case errors.Is(err, scope.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusBadRequest
}

func listFiles(w http.ResponseWriter, folder *scope.Folder) error {
	files, err := folder.List()
	if err == nil {
		writeJSON(w, http.StatusOK, map[string]any{"files": files})
	}
	return err
}

func getFile(w http.ResponseWriter, r *http.Request, folder *scope.Folder, name string) error {
	file, err := folder.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	// A page chose these bytes, so no browser may run them as this server's.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func putFile(w http.ResponseWriter, r *http.Request, folder *scope.Folder, name string) error {
	if err := folder.CheckSize(r.ContentLength); err != nil {
		return err
	}
	path, err := folder.Put(name, r.Body)
	if err == nil {
		writeJSON(w, http.StatusOK, map[string]string{"name": name, "path": path})
	}
	return err
}
