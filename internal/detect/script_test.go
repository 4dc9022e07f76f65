package detect

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"usher/internal/page"
	"usher/web"
)

//go:embed testdata/ask.js
var ask string

var reader *Reader

func TestMain(m *testing.M) {
	var err error
	if reader, err = Open(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	reader.Close()
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// liveDocument opens a tab that runs scripts and has no network.
func liveDocument(t *testing.T) *page.Document {
	in := must(reader.browser.NewContext(t.Context(), ""))
	t.Cleanup(func() { _ = in.Close() })
	options := page.Options{Script: script + web.Script("notices", "signs")}
	tab := must(page.Attach(t.Context(), reader.browser.Root, must(in.NewTab(t.Context())), options))
	return must(tab.Main().Document(t.Context()))
}

// write parses a page as a navigation would, at a fraction of the cost.
func write(t *testing.T, document *page.Document, html string) {
	const rewrite = "html => { document.open(); document.write('<!doctype html>' + html); document.close() }"
	if err := document.Call(t.Context(), rewrite, nil, html); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(html, "shadowrootmode=closed") {
		must(document.AdoptClosedRoots(t.Context()))
	}
}

func expect(t *testing.T, document *page.Document, question, want string) {
	t.Helper()
	var got string
	if err := document.Call(t.Context(), ask, &got, question); err != nil {
		t.Fatal(err)
	}
	if got != want {
		t.Errorf("%s\n got: %s\nwant: %s", question, got, want)
	}
}

func TestPages(t *testing.T) {
	document := liveDocument(t)
	for _, name := range []string{"forms", "signs"} {
		for _, file := range must(txtar.ParseFile("testdata/" + name + ".txtar")).Files {
			t.Run(file.Name, func(t *testing.T) {
				questions, html, _ := strings.Cut(string(file.Data), "\n\n")
				write(t, document, html)
				for line := range strings.Lines(questions) {
					question, want, _ := strings.Cut(line, ":")
					expect(t, document, question, strings.TrimSpace(want))
				}
			})
		}
	}
}

// The forms differ only in their words, and the identifier is not the box before the password.
func TestLanguages(t *testing.T) {
	const form = `<form><label>%[1]s <input name=u></label><input name=x><input name=p type=password><button>%[2]s</button></form>`
	document := liveDocument(t)
	for _, l := range [][6]string{
		{"Spanish", "Usuario", "Iniciar sesión", "Crear cuenta", "Cerrar sesión", "Contraseña incorrecta"},
		{"Portuguese", "Usuário", "Entrar", "Cadastre-se", "Sair", "Senha incorreta"},
		{"French", "Nom d’utilisateur", "Se connecter", "S’inscrire", "Déconnexion", "Mot de passe erroné"},
		{"German", "Benutzername", "Anmelden", "Registrieren", "Abmelden", "Falsches Passwort"},
		{"Italian", "Nome utente", "Accedi", "Registrati", "Esci", "Password errata"},
		{"Dutch", "Gebruikersnaam", "Inloggen", "Registreren", "Uitloggen", "Onjuist wachtwoord"},
		{"Polish", "Nazwa użytkownika", "Zaloguj się", "Zarejestruj się", "Wyloguj", "Nieprawidłowe hasło"},
		{"Czech", "Uživatelské jméno", "Přihlásit se", "Vytvořit účet", "Odhlásit se", "Nesprávné heslo"},
		{"Swedish", "Användarnamn", "Logga in", "Skapa konto", "Logga ut", "Felaktigt lösenord"},
		{"Danish", "Brugernavn", "Log ind", "Opret konto", "Log ud", "Forkert adgangskode"},
		{"Norwegian", "Brukernavn", "Logg inn", "Opprett konto", "Logg ut", "Feil passord"},
		{"Finnish", "Käyttäjätunnus", "Kirjaudu sisään", "Rekisteröidy", "Kirjaudu ulos", "Väärä salasana"},
		{"Turkish", "KULLANICI ADI", "GİRİŞ YAP", "Kayıt ol", "Çıkış", "Şifre yanlış"},
		{"Russian", "Имя пользователя", "Войти", "Зарегистрироваться", "Выйти", "Неверный пароль"},
		{"Ukrainian", "Ім’я користувача", "Увійти", "Зареєструватися", "Вийти", "Невірний пароль"},
		{"Greek", "Όνομα χρήστη", "ΣΥΝΔΕΣΗ", "Εγγραφή", "Αποσύνδεση", "Λάθος κωδικός"},
		{"Arabic", "اسم المستخدم", "تسجيل الدخول", "إنشاء حساب", "تسجيل الخروج", "كلمة المرور غير صحيحة"},
		{"Hebrew", "שם משתמש", "התחברות", "הרשמה", "התנתקות", "סיסמה שגויה"},
		{"Hindi", "उपयोगकर्ता नाम", "लॉग इन करें", "खाता बनाएं", "लॉग आउट", "पासवर्ड गलत है"},
		{"Indonesian", "Nama pengguna", "Masuk", "Daftar", "Keluar", "Kata sandi salah"},
		{"Vietnamese", "Tên đăng nhập", "Đăng nhập", "Đăng ký", "Đăng xuất", "Mật khẩu không đúng"},
		{"Thai", "ชื่อผู้ใช้", "เข้าสู่ระบบ", "สมัครสมาชิก", "ออกจากระบบ", "รหัสผ่านไม่ถูกต้อง"},
		{"Japanese", "ユーザー名", "ログイン", "新規登録", "ログアウト", "パスワードが正しくありません"},
		{"Korean", "아이디", "로그인", "회원가입", "로그아웃", "비밀번호가 올바르지 않습니다"},
		{"Chinese", "用户名", "登录", "注册", "退出登录", "密码错误"},
	} {
		t.Run(l[0], func(t *testing.T) {
			user, login, signup, logout, wrong := l[1], l[2], l[3], l[4], l[5]
			write(t, document, fmt.Sprintf(form, user, signup)+fmt.Sprintf(form, user, login)+"<p>"+wrong)
			expect(t, document, "forms", "login u=username p=password > "+login+"; signup u=username p=new_password > "+signup)
			expect(t, document, "alerts", "wrong:"+wrong)
			expect(t, document, "signOut", "false")
			write(t, document, "<button>"+signup+"</button><button>"+login+"</button>")
			expect(t, document, "openers", login)
			write(t, document, "<button>"+logout+"</button>")
			expect(t, document, "signOut", "true")
			expect(t, document, "openers", "")
		})
	}
}
