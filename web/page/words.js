// The words on fields and buttons, in many languages, and the matching of text against such a vocabulary.
//
// An entry is regular-expression alternatives, where a new line also separates. `<` and `>` are the edges of a word
// and `~` skips a few words. Text is folded first: no case, accents or punctuation, and `userName2` is `user name 2`.
var usherWords = (() => {
  const VOCABULARY = {
    login: `<log ?(in|on)|<sign ?(in|on)>|<authenticate|<unlock>
      iniciar? (la )?sesi|inicio de sesi|<acceder>|<acceso>|<ingres(ar|o)>|<entrar?>|<accedir>|<prisijung|<pieslēg|logi sisse|daxil ol|<conecteaz|<hyr>|<kirish>|<кіру>|<најав|<пријав|შესვლა|մուտք|লগ ?ইন|log masuk|<acess(ar|o)>|iniciar sessão|<identif[iy](car|cate|ier vous|ez vous)
      <connexion|se connecter|connectez|me connecter|s'identifier|<anmeld|einlogg|<accedi|<accesso>|<inloggen|<aanmelden|<zaloguj|logowani|přihl[aá][sš]
      <logga in|<logg? (inn|ind|på)>|inloggning|innlogging|<kirjaudu|kirjautuminen|innskrá|skrá inn|bejelentkez|<belépés|autentific|conectare|<prijav
      <giriş|oturum aç|войти|<вход>|авториз|увійти|<вхід>|<влез|σύνδεση|είσοδος|الدخول|دخول|ورود|התחבר|כניסה|<היכנס
      लॉग ?इन|लॉगिन|साइन इन|<masuk>|đăng nhập|เข้าสู่ระบบ|ลงชื่อเข้า|ログイン|ログオン|サインイン|로그인|登 ?[录錄入陆]`,
    signup: `<sign ?up|<regist(er|ration)>|<register|<create ~(account|profile|login|<id>)|<join>|(start|begin) ~membership|become a member|new (account|customer|user)|get started|<enrol|start ~trial|open ~account
      <registr|qeydiyyat|cont nou|creează ~cont>|fiók létrehoz|vytvoriť účet|عضویت|নিবন্ধন|<reg[ií]st(ar|o|e se)>|crear? ~cuenta|<cadastr|cri(ar|e) ~conta|inscri(re|ption|vez|s)|s'enregistrer|cré(er|ez) ~compte|konto ~(erstellen|anlegen|eröffnen)|<iscriviti|crea ~account
      account ~maken|rejestr|(załóż|utwórz) konto|zaregistr|vytvořit účet|(skapa|opret|opprett) ~(konto|bruker|bruger)|bli medlem|rekisteröi|luo ~tili|nýskrá|regisztr|înregistr
      kayıt|kaydol|üye ol|hesap oluştur|регистр|создать ~(аккаунт|запись)|реєстр|створити ~(акаунт|запис)|εγγραφή|δημιουργία λογαριασμ|إنشاء حساب|حساب جديد|ثبت نام|הרשמה|הירשם|יצירת חשבון
      साइन अप|पंजीकर|रजिस्टर|खाता बना|<daftar|buat akun|đăng ký|tạo tài khoản|สมัคร|ลงทะเบียน|สร้างบัญชี|新規登録|会員登録|登録する|アカウント.?.?(作成|登録)|가입|계정 만들기|注 ?册|註冊|创建[帐账]|建立帳`,
    logout: `<log ?(out|off)>|<sign ?(out|off)>|cerrar (la )?sesi|<salir>|<sair>|(terminar|encerrar) sessão|déconne|abmeld|auslogg|<esci>|disconnett|uitloggen|afmelden|wyloguj|odhl[aá][sš]
      <logga? ut>|<log ud>|kirjaudu ulos|útskrá|kijelentkez|deconect|<çıkış|oturumu kapat|выйти|<выход>|вийти|<вихід>|αποσύνδεση|خروج|התנתק|יציאה
      लॉग ?आउट|साइन आउट|<keluar>|đăng xuất|ออกจากระบบ|ログアウト|サインアウト|로그아웃|退出|登出|注销`,
    next: `<next>|<continu|<proceed|<submit|<verif(y|icar?|ier|ieren)>|<confirm|<ok>|<go>|<enter>|<done>|<valid(ate|er|ar)>
      siguiente|<enviar>|<aceptar>|próxim|avançar|seguinte|suivant|<weiter>|fortfahren|bestätigen|absenden|<avanti>|prosegui|conferma|<invia>|volgende|doorgaan|<verder>|bevestig|<dalej>|kontynuuj|potwierdź|<další>|pokračovat|potvrdit|ověřit
      <nästa>|fortsätt|bekräfta|<næste>|fortsæt|bekræft|<neste>|fortsett|bekreft|seuraava|<jatka>|vahvista|tovább|<ileri>|<devam|doğrula|далее|готово|отправить|продолжить|подтвердить|<далі>|продовжити|підтвердити|επόμενο|συνέχεια|επιβεβαίωση
      التالي|متابعة|تحقق|ادامه|<הבא>|המשך|अगला|आगे|जारी रखें|सत्यापित|berikutnya|selanjutnya|lanjut|tiếp|xác nhận|ถัดไป|ต่อไป|ยืนยัน|次へ|続[行け]|送信|確認|認証|다음|계속|확인|下一步|送出|继续|繼續|提交|确[定认]|確定`,
    change: `<save>|<update>|<change>|<reset>|<set>|<add>|<apply>|<edit>|<enable>|<disable>|<generate>|<upload>|<share>|<create>
      guardar|actualizar|cambiar|restablecer|añadir|agregar|salvar|alterar|atualizar|adicionar|^ enregistrer|modifier|changer|ajouter|mettre à jour|réinitialis|speichern|ändern|hinzufügen|zurücksetzen|aktualisieren
      <salva>|<cambia>|aggiorna|aggiungi|opslaan|wijzig|toevoegen|zapisz|<zmień|<dodaj|uložit|změnit|přidat|<spara>|<ändra>|<gem>|<skift>|<lagre>|<endre>|tallenna|<vaihda|kaydet|değiştir|güncelle
      сохранить|менить|обновить|добавить|зберегти|змінити|αποθήκευση|αλλαγή|حفظ|تغيير|שמור|שינוי|सहेजें|बदलें|simpan|<ubah>|<lưu>|<đổi>|บันทึก|เปลี่ยน|保存|変更|更新|追加|저장|변경|修改|更改|添加|儲存`,
    destructive: `<delet|<remov|<eras(e|ing)|<destroy|<deactivat|<terminat|<revok|<wipe|<discard|<unlink|<disconnect|<unsubscribe|(close|cancel) ~(account|subscription|plan)|<transfer|<pay>|<payment|<purchase|<buy>|<upgrade|<order>|<permanently
      elimin|<borrar|excluir|apagar|<pagar|comprar|supprim|<payer|acheter|lösch|entfernen|kaufen|bezahlen|<paga>|verwijder|<usuń|usunię|smaza|odstranit|<radera|<ta bort|<slett?>|<poista|<sil>|удал[иея]|оплат|видал|διαγραφ
      حذف|מחק|מחיק|हटा|hapus|<xóa>|ลบ|削除|退会|購入|삭제|탈퇴|결제|[删刪]除|支付`,
    aside: `<cancel|<back>|<close>|<clear>|<help>|<resend|send ~again|new code|<language|<skip>|not you|(another|different|other) (way|method|account|user|option)|<instead>|<options>|learn more|more info|<guest>|<privacy|<terms>|<contact|<demo>|<captcha|<refresh|<reload|<remember
      volver|atrás|ayuda|reenviar|voltar|ajuda|annul|<retour|<aide>|renvoyer|fermer|abbrechen|zurück>|<hilfe|schließen|erneut|indietro|<terug|anuluj|wstecz|zrušit|<zpět|avbryt|tillbaka|tilbage|tilbake|peruuta|<iptal|<geri>
      отмен|назад|помощь|закрыть|скасувати|ακύρωση|πίσω|إلغاء|رجوع|ביטול|חזרה|रद्द|वापस|<batal|kembali|<hủy|quay lại|ยกเลิก|กลับ|キャンセル|戻る|再送|취소|뒤로|取消|返回|重新发送`,
    reveal: `<show|<hide>|<reveal|<toggle|visibility|<eye>|<unmask|<view>|mostra|ocultar|afficher|masquer|anzeigen|verbergen|<tonen|<toon>|pokaż|zobrazit|<visa>|<vis>|näytä|göster|показ|εμφάνιση|إظهار|הצג|दिखा|tampilkan|hiển thị|แสดง|表示|표시|보기|[显顯]示`,
    forgot: `forgot|<lost ?(your |my )?pass|reset ?(your |my )?pass|password ?(reset|recover|help|remind)|<recover|trouble (sign|logg)|can'?t (sign|log|access)|cannot (sign|log)|problems? ~(sign|log)|no puedo|não consigo|не могу|не получается|olvid|recuperar|esquec|oubli|<perdu|vergessen|dimenticat|recupera|vergeten|zapomn|nie pamiętam|przypomnij|zapomenut|zapomněl
      glömt|glemt|unohd|unohtu|elfelejt|<uitat|unuttu|забы|восстанов|напомнить|забу[лв]|віднов|ξεχάσατε|ξέχασα|نسيت|فراموش|שכח|भूल|<lupa>|<quên>|ลืม|忘[れ记記]|찾기|잊으|找回`,
    remember: `<remember|(keep|stay) (me )?(signed|logged|connected)|<trust>|don'?t ask|<persist|auto ?log|keep ?(login|me)|save (my )?(user|login|id)|recordar|recuérd|mantener|lembr|manter|souvenir|rester connect|mémoriser|angemeldet bleiben|merken|eingeloggt bleiben|ricorda|resta collegato|onthoud|blijf (ingelogd|aangemeld)|aangemeld blijven
      zapamiętaj|pamiętaj mnie|nie wylogowuj|pamatova|zůstat přihlášen|kom ihåg|håll mig|<husk>|<muista|hatırla|açık (tut|kalsın)|запомн|оставаться|не выходить|запам'?ятати|να με θυμ|تذكر|זכור|याद रख|<ingat|ghi nhớ|จดจำ|จำฉัน|保持|記憶|維持|自動ログイン|상태 유지|자동 ?로그인|记住|記住|自动登录`,
    terms: `<terms>|<agree|<tos>|<eula>|conditions|privacy (policy|notice|statement)|<i accept|accept ?(terms|tos)|términos|condiciones|<acepto|<termos|<aceito|concordo|j'accepte|<cgu>|bedingungen|<agb>|akzeptiere>|stimme ~zu>|<termini|accetto|voorwaarden|akkoord|regulamin|akceptuj|podmínk|souhlas
      villkor|vilkår|betingelser|<ehdot|käyttöeh|koşullar|sözleşme|услови|соглас|соглаш|<умов|погоджу|<όρο[ιυ]|الشروط|أوافق|תנאי|शर्त|<syarat|ketentuan|điều khoản|ข้อกำหนด|เงื่อนไข|規約|同意|약관|동의|条款|條款|协议`,
    with: `<(with|using|via|through|con|avec|mit|über|met|przez|pomocí|přes|med|ile|через|помощью|допомогою|με|dengan|bằng|với|עם)>|باستخدام|عبر|באמצעות|के साथ|(entrar|continuar|login|sessão) com>|ด้วย|で(ログイン|サインイン|続)|로 (로그인|계속)|使用|通过|透過`,
    provider: `google|facebook|<apple>|microsoft|git ?hub|git ?lab|bitbucket|twitter|linked ?in|<amazon>|<okta>|auth 0|<azure|<entra id|office 365|<slack>|discord|<yahoo|pay ?pal|<steam>|twitch|we ?chat|微信|<qq>|weibo|<kakao|카카오|<naver|네이버|<vk>|вконтакте|yandex|яндекс|telegram|<line>|<orcid|salesforce|atlassian|<fb>`,
    sso: `<sso>|single sign|<saml|<oidc|open ?id|<o ?auth|identity provider|keycloak|shibboleth|(company|corporate|organi[sz]ation|institution|work or school)(al)? (account|login|sign)|authentification unique|inicio de sesión único|シングルサインオン|单点登录`,
    passkey: `pass ?key|web ?authn|security key|<fido|biometri|(face|touch) id|fingerprint|windows hello|llave de acceso|clave de acceso|chave de acesso|clé d'accès|clé de sécurité|sicherheitsschlüssel|ключ доступа|パスキー|패스키|通行密[钥鑰]`,
    passwordless: `smart ?card|<qr>|magic link|(mail|send) ~<link>|(sign in|login) link|without ~password|passwordless|扫码`,
    password: `pass ?(word|wd|phrase)|<pass>|<pwd?>|<psw|contraseña|contrasenya|slaptažod|<lozink|<geslo|<clave>|<senha|palavra passe|mot de passe|passwort|kennwort|wachtwoord|<hasł|<hesl[oae]|lösenord|adgangskode|kodeord|passord|salasan|lykilorð|jelsz|<parol|şifre|парол|κωδικός πρόσβασης|συνθηματικ
      كلمة (المرور|السر)|رمز عبور|סיסמ|पासवर्ड|<sandi>|mật khẩu|รหัสผ่าน|パスワード|비밀번호|암호|密 ?[码碼]`,
    fresh: `<new|<create|<choose|<set>|<pick>|<nuev[ao]|<nov[aoáé]>|nouveau|choisi|<neue|<nuova|nieuw|<nowe>|<nytt?>|<uusi>|<yeni>|<нов[ыи]|придума|<νέο|جديد|חדש|नया|<baru>|<mới>|ใหม่|新|새 |设置`,
    current: `<current|<old|<existing|<actual>|<atual>|actuel|ancien|aktuell|<altes>|bisherig|attuale|vecchia|huidig|<oude?>|obecne|<stare>|současné|nuvarande|nuværende|nåværende|nykyinen|mevcut|<eski>|текущ|стар[ыи]|поточн|τρέχ|الحالي|נוכחי|वर्तमान|saat ini|hiện tại|ปัจจุบัน|現在|현재|当前|[旧舊原]密`,
    repeat: `confirm|<repeat|<re ?(type|enter)|<again|<verif|<re ?pass|<conf>|repet|repit|répét|wiederhol|bestätig|conferma|ripeti|herhaal|bevestig|powtórz|potwierd|<znovu|potvr|bekr[äæe]ft|upprepa|gentag|gjenta|uudelleen|vahvista|tekrar|повтор|подтвер|еще раз|підтверд|επιβεβαίωση|تأكيد|אימות|पुष्टि|konfirmasi|ulangi|nhập lại|xác nhận|ยืนยัน|確認|再入力|확인|确认|再次|重复`,
    handle: `user ?(name|id|login|code)|<uname|<usr|<uid>|log ?(in|on) ?(name|id)>|sign ?in name|(screen|account|member) ?name|(member|net|online|access|employee|student|apple) ?id>|<nick|<handle>|identifier|<identity>|<pseudo
      usu[aá]ri|korisni[čk]|uporabni|používateľ|vartotoj|lietotāj|kasutaja|корисни|utilizador|identifiant|utilisateur|benutzer|nutzername|anmeldename|kennung|<utente|gebruiker|użytkownik|uživatel|přihlašovací jméno|användar|bruger|bruker|käyttäjä|notand|felhasználó|utilizator|kullanıcı|логин|пользовател|логін|користувач|потребител|χρήστη
      المستخدم|کاربری|משתמש|उपयोगकर्ता|यूज़?र|pengguna|tên (đăng nhập|người dùng|tài khoản)|ผู้ใช้|ユーザ|ログイン ?id|会員 ?id|아이디|사용자|用[户戶]|[账帐帳][号號户戶]|使用者`,
    who: `<user|<log ?(in|on)|<account|<acct|<member|<customer|<client|<id>|<ident|<principal|<subject>|card ?(number|no)|<cuenta|<conta>|<cpf>|<cnpj>|<dni>|<rut>|<nif>|<rfc>|<curp>|cédula|documento|matr[ií]cul|codice fiscale|kimlik|<compte|<konto|kunden|<kund|<klient|номер|アカウント|番号|계정`,
    email: `<e ?mail|mail>|<mail|@|correo|courriel|<posta>|<e ?post|sähköposti|netfang|почт|<пошт|ταχυδρομ|بريد|ایمیل|דוא ל|אימייל|ईमेल|<surel|thư điện tử|อีเมล|メール|이메일|邮[箱件]|郵[箱件]|信箱`,
    phone: `phone|<mobil|<cell|<tel>|<msisdn|tel[eé]fon|téléphone|móvil|celular|portable|<handy|cellulare|puhelin|телефон|τηλέφων|κινητ|هاتف|جوال|טלפון|फ़?ोन|मोबाइल|ponsel|telepon|điện thoại|โทรศัพท์|電話|携帯|전화|휴대폰|手[机機]|电话`,
    given: `(first|given|fore) ?name|<fname|<first>|prénom|vorname|voornaam|<imię|křestní|förnamn|fornavn|etunimi|nama depan|primeiro nome`,
    family: `(last|family|sur) ?name|<lname|<last>|apellido|sobrenome|apelido|nom de famille|nachname|cognome|achternaam|nazwisko|příjmení|efternamn|etternavn|efternavn|sukunimi|soyad|фамилия|прізвище|επώνυμο|اسم العائلة|שם משפחה|nama belakang|นามสกุล|<姓>`,
    name: `<name>|(full|real|display) ?name|<nombre|<nome>|<nom>|<naam>|<jméno|<namn>|<navn>|<nimi>|<ad>|<имя>|<ім'я|όνομα|الاسم|<שם>|नाम|<nama>|họ (và )?tên|ชื่อ|氏名|名前|이름|성명|姓名`,
    personal: `birth|<dob>|<bday|gender|<zip|<postal|post ?code|<street|<city>|<country>|address ?(line|1|2)|nacimiento|nascimento|naissance|geburt|nascita|geboorte|urodzenia|рождения|生年月日|생년월일|生日`,
    tenant: `compan|organi[sz]a|<org>|<tenant|<domain|<realm|workspace|<team>|<server|<host|<port>|database|<db>|<branch|<site>|<url>|website|<school|<store>|<corp|<firm|(client|customer) ?code>
      empresa|dominio|société|entreprise|domaine|mandant|unternehmen|azienda|bedrijf|företag|virksomhed|yritys|şirket|компани|организаци|домен|сервер|الشركة|חברה|perusahaan|công ty|บริษัท|会社|企業|회사|公司|企业`,
    number: `(account|acct|client|customer|contract|policy|card) ?(number|num|no|nr|id|code|alias)>|kontonummer|kundennummer|numéro de (compte|client)|número de (cuenta|conta|cliente)|numero (di )?conto|rekeningnummer|klantnummer|номер (счета|договора)|口座番号|店番|계좌`,
    search: `[^e]search|[^r]esearch|<q>|<query|<keyword|<filter|<find>|<look ?up|<busca|búsqueda|pesquis|recherch|<such(e|en|begriff)>|<cerca|ricerca|<zoek|szukaj|hled[aá]|<sök|<søg|<søk|<ha(e|ku)>|keres|<ara(ma)?>|поиск|найти|пошук|αναζήτηση|بحث|جستجو|חיפוש|खोज|<cari>|tìm kiếm|ค้นหา|検索|검색|搜[索尋]`,
    outreach: `news ?letter|subscri|mailing list|<invit|<notify|waitlist|<updates>|<inbox>|<contact|<feedback|<comment|<recipient|<share>|<refer>|<checkout|<donat|suscr[ií]b|boletín|<assinar|convid|convite|abonn|infolettre|einlad|iscriviti alla|nieuwsbrief|uitnodig|subskryb|zaproś|odebírat|pozvat|prenumer|nyhetsbrev|nyhedsbrev|uutiskirje|<abone|bülten|<davet
      подпис|рассылк|приглас|підпис|запросити|ενημερωτικ|πρόσκληση|النشرة|دعوة|ניוזלטר|הזמן|सदस्यता|आमंत्रित|langganan|<undang|bản tin|<mời>|จดหมายข่าว|เชิญ|購読|メルマガ|招待|구독|초대|订阅|訂閱|邀[请請]`,
    oneTime: `<[th]?otp|one ?time|<2 fa>|<[tm]fa>|(two|2|second|multi) ?(factor|step)|authenticator|(verif\\w*|authenticat\\w*|auth|security|confirmation|sms|login|sign in|digit) ?(code|token|pin)|<sms>
      código de (verifica|seguridad|segurança|autentica|confirma)|un solo uso|code de (vérification|sécurité|confirmation|validation)|usage unique|(bestätigungs|sicherheits|verifizierungs)code|<einmal|zwei faktor|codice di (verifica|sicurezza)|monouso|(verificatie|beveiligings)code|eenmalig|kod weryfik|jednoraz|ověřovací|engångs|engangs|verifieringskod|bekræftelseskode|bekreftelseskode|vahvistuskoodi|kertakäyt|doğrulama kodu
      код подтвержд|одноразов|код из|код підтвердж|επαλήθευσης|رمز التحقق|קוד אימות|सत्यापन कोड|ओटीपी|kode verifikasi|mã xác (minh|thực|nhận)|รหัสยืนยัน|(確認|認証)コード|ワンタイム|인증 ?(번호|코드)|验证码|驗證碼|动态[码口]`,
    code: `code>|<token>|<pin>|<digit|código|codice|<kod[eu]?>|koodi|<код|κωδικ|رمز|קוד|कोड|<mã>|รหัส|コード|코드|代[码碼]`,
    notOneTime: `<promo|coupon|discount|voucher|<gift|referr|<invit|<zip|<post(al|code)|post code|<country|<area>|<cv[vc]|<csc>|<card>|<cc>|<activation key|licen[cs]e|recovery|backup|scratch|<api>|access token|<source|tracking|<product|<bar ?code|<sort>|<tax>|<dial|cupón|cupom|gutschein|postleit|промо`,
    captcha: `captcha|capcha|kaptcha|(characters|text|letters|code|numbers|words?) ~(image|picture|you see|you hear|shown)|image (code|text|verif)|not a robot|anti ?(spam|bot)|are (you )?(a )?human|what is \\d|de la imagen|da imagem|de l'image|(dem|im) bild|dell'immagine|z obrazka|z obrázku|капча|картинк|画像|보안 ?문자|자동 ?입력|图[形片]|圖[形片]`,
    trap: `honey ?pot|<fake|<dummy|<decoy|not ?used|bot ?(field|trap)`,
    leaveEmpty: `leave ~(blank|empty)|do not fill|don't fill`,
    haveAccount: `already ~(account|member|registered|user|signed)|<have an account|ya (tienes?|eres)|já (tem|possui)|déjà ~(compte|inscrit|membre)|(bereits|schon) ~(konto|registriert)|hai già|al een account|masz już|уже (есть|зарегистр)|вже (є|маєте)|すでに|이미 |已有`,
    noAccount: `(don'?t|do not) have ~(account|login|<id>)|no account|not (a member|registered|yet)|<new (to|here|user|customer)|need an account|no tienes?|não (tem|possui)|pas (encore )?(de compte|inscrit)|noch kein|non hai|nog geen|nie masz|нет (аккаунта|учетной)|немає|お持ちでない|없으|[没沒]有[账帐帳]`,
  };

  /** Drops the marks that writers put in or leave out freely. @param {string} text */
  const plain = (text) =>
    /[\u0080-\uffff]/.test(text)
      ? text.normalize('NFKD').replace(/[\u0300-\u036f]|[\u064b-\u065f]|\u00ad|[\u200b-\u200f]/g, '').normalize('NFC').replaceAll('ı', 'i')
      : text;

  /** Text as a vocabulary expects it. @param {string} text */
  function fold(text) {
    const split = plain(text).replace(/([a-z])(?=[A-Z\d])|(\d)(?=[a-zA-Z])|([A-Z])(?=[A-Z][a-z]{2})/g, '$& ');
    return ` ${split.toLowerCase()} `.replace(/[\s!-/:-?[-`{-~¡«»¿·،؟׳״‐-‧←-⇿、。「」【】]+/g, ' ');
  }

  const ALTERNATIVE = /(?:[^|(\n]|\((?:[^()]|\([^()]*\))*\))+/g;
  const WIDE = /[\u0370-\u1dff\u1f00-\uffff]/;
  const WIDE_ALTERNATIVE = /\|[ -'*-{~-\u036f]*[\u0370-\u1dff\u1f00-\uffff][^|()]*(?=\||$)/g;

  /**
   * Makes a test for one entry. Compiling it whole pays only once it is much used. Until then each alternative is
   * sought by a piece of plain text, and only one that has more to it, and whose piece turns up, is compiled.
   * @param {string} entry
   * @param {boolean} wide Whether to keep alternatives that are not in Latin letters.
   */
  function compile(entry, wide) {
    const spaced = entry.replace(/\n +/g, '|').replace(/[<>']/g, ' ');
    const sources = plain(wide ? spaced : spaced.replace(WIDE_ALTERNATIVE, '')).match(ALTERNATIVE) ?? [];
    // The text that an alternative starts with is the piece that costs least to find, and rules most of them out.
    const pieces = sources.join('\n').replace(/(?:[([~\\^$.]|.\?).*/g, '').split('\n');
    /** @type {string[]} */
    const longest = [];
    /** @type {RegExp[]} */
    const patterns = [];
    /** @type {Map<string, boolean>} */
    const answers = new Map();
    /** @param {string} folded */
    const seek = (folded) => {
      for (let i = 0, n = pieces.length; i < n; i++) {
        if (!folded.includes(pieces[i])) continue;
        if (pieces[i] === sources[i]) return true;
        if (folded.includes((pieces[i] = longest[i] ??= longestPiece(sources[i]))) && (patterns[i] ??= pattern(sources[i])).test(folded)) return true;
      }
      return false;
    };
    return (/** @type {string} */ folded) => {
      if (answers.size > 60) return (patterns[sources.length] ??= pattern(sources.join('|'))).test(folded);
      let answer = answers.get(folded);
      if (answer === undefined) answers.set(folded, (answer = seek(folded)));
      return answer;
    };
  }

  /** @param {string} source */
  const pattern = (source) => new RegExp(source.replaceAll('~', '.{0,40}'));

  /** The longest text that every match of a pattern holds. @param {string} source */
  const longestPiece = (source) =>
    source.split(/\((?:[^()]|\([^()]*\))*\)\??|\[.*?\]\??|\\.[*+]?|.\?|[~^$.]/).reduce((a, b) => (b.length > a.length ? b : a));

  /**
   * Makes a test of folded text against any of some entries. An entry is prepared when it is first used.
   * @template {string} Name
   * @param {Record<Name, string>} vocabulary
   * @returns {(folded: string, ...names: Name[]) => boolean}
   */
  function matcher(vocabulary) {
    /** @type {Partial<Record<Name, (folded: string) => boolean>>[]} */
    const tests = [{}, {}];
    return (folded, ...names) => {
      if (folded.length < 2) return false;
      const wide = WIDE.test(folded);
      const prepared = tests[wide ? 1 : 0];
      for (let i = 0; i < names.length; i++) {
        if ((prepared[names[i]] ??= compile(vocabulary[names[i]], wide))(folded)) return true;
      }
      return false;
    };
  }

  return { fold, matcher, says: matcher(VOCABULARY) };
})();
