// Package demo is a small web site on loopback, with sign-up, confirmation by
// mail, sign-in and API keys, for `usher demo` to tell its story on.
package demo

import (
	"crypto/rand"
	"fmt"
	"html"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Site has room for one account.
type Site struct {
	URL string

	server *http.Server
	send   func(from, to, subject, body string) error

	mu                                          sync.Mutex
	email, password, confirmation, session, key string
	confirmed                                   bool
}

// Start serves the site, which sends its mail with send.
func Start(send func(from, to, subject, body string) error) (*Site, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Site{URL: "http://" + listener.Addr().String(), send: send}
	mux := http.NewServeMux()
	for route, handler := range map[string]http.HandlerFunc{
		"GET /signup":  show("Create your account", signUpForm),
		"POST /signup": s.signUp,
		"GET /confirm": s.confirm,
		"GET /login":   show("Sign in", loginForm),
		"POST /login":  s.signIn,
		"GET /{$}":     s.private(s.home),
		"GET /keys":    s.private(show("API keys", nav+keyForm)),
		"POST /keys":   s.private(s.makeKey),
		"GET /api/me":  s.me,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			handler(w, r)
		})
	}
	s.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go s.server.Serve(listener) //nolint:errcheck // It returns at Close.
	return s, nil
}

// Close stops the site.
func (s *Site) Close() error { return s.server.Close() }

// Policy is the site file that an owner would write for it.
func (s *Site) Policy() string {
	return strings.ReplaceAll(`id: notes
login_url: URL/login
username: you@example.test
mail: {link_path: /confirm}
signup: {url: URL/signup, email: you@example.test}
captures:
  - id: notes-key
    url: URL/keys
    steps: [{click: "text=Create a key"}]
    value: {selector: code}
`, "URL", s.URL)
}

// Secrets are what the site knows and an agent must not: the password, the session's cookie and the key.
func (s *Site) Secrets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return []string{s.password, s.session, s.key}
}

const (
	email      = `<p><label>Email <input name="email" type="email"></label>`
	signUpForm = `<form method="post">` + email + `<p><label>Choose a password <input name="password" type="password" autocomplete="new-password"></label>` +
		`<p><button>Sign up</button></form>`
	loginForm = `<form method="post" action="/login">` + email + `<p><label>Password <input name="password" type="password"></label><p><button>Sign in</button></form>`
	keyForm   = `<form method="post"><button>Create a key</button></form>`
	nav       = `<nav><a href="/keys">API keys</a> <a href="/logout">Sign out</a></nav>`
)

func show(title, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprintf(w, `<!doctype html><title>%[1]s</title><link rel="icon" href="data:,"><h1>%[1]s</h1>%s`, title, body)
	}
}

func (s *Site) signUp(w http.ResponseWriter, r *http.Request) {
	s.email, s.password, s.confirmation = r.FormValue("email"), r.FormValue("password"), rand.Text()
	if err := s.send("notes@localhost", s.email, "Confirm your address", s.URL+"/confirm?token="+s.confirmation); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	show("Check your email", "<p>We sent you a link to confirm your address.")(w, r)
}

func (s *Site) confirm(w http.ResponseWriter, r *http.Request) {
	s.confirmed = s.confirmed || s.confirmation != "" && r.FormValue("token") == s.confirmation
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}

func (s *Site) signIn(w http.ResponseWriter, r *http.Request) {
	if !s.confirmed || r.FormValue("email") != s.email || r.FormValue("password") != s.password {
		show("Sign in", `<p role="alert">Wrong email or password.</p>`+loginForm)(w, r)
		return
	}
	s.session = rand.Text()
	http.SetCookie(w, &http.Cookie{Name: "session", Value: s.session, Path: "/", HttpOnly: true})
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (s *Site) private(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if c, err := r.Cookie("session"); err != nil || s.session == "" || c.Value != s.session {
			http.Redirect(w, r, "/login", http.StatusSeeOther)
			return
		}
		next(w, r)
	}
}

func (s *Site) home(w http.ResponseWriter, r *http.Request) {
	show("Your notes", nav+"<p>Signed in as "+html.EscapeString(s.email))(w, r)
}

func (s *Site) makeKey(w http.ResponseWriter, r *http.Request) {
	s.key = "key_" + rand.Text()
	show("API keys", nav+"<p>Your new key is <code>"+s.key+"</code>")(w, r)
}

// me repeats the key, as careless APIs do.
func (s *Site) me(w http.ResponseWriter, r *http.Request) {
	if s.key == "" || r.Header.Get("Authorization") != "Bearer "+s.key {
		http.Error(w, "no such key", http.StatusUnauthorized)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	fmt.Fprintf(w, "You are %s, with the key %s", s.email, s.key)
}
