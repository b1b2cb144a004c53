//! Lists of words, with spaces between them.

/// People give these names to their own modules, images and examples.
pub const PLACEHOLDERS: &str = "a b c x y z foo bar baz qux xxx xyz abc app apps src lib libs main core common shared \
    util utils helper helpers config configs settings constants model models view views forms urls routes components \
    containers pages services store actions reducers assets styles test tests data example examples sample demo hello \
    module module1 module2 modules package packages package-name package_name packagename pkg library name project \
    something image image-name image_name imagename latest base builder scratch web backend frontend api user \
    build artifact-id one two first second app1 app2 vars funcs helper_functions inputs run";

pub const FILE_EXTENSIONS: &str = "txt whl gz tgz bz2 xz zip tar deb rpm apk egg py yml yaml toml json lock cfg in sh \
    exe jar png jpg jpeg gif svg html php md log";

/// A command's packages end at one of these, as the line is a sentence about the command.
pub const ENGLISH: &str = "a an and are as at but by command does doesn't error failed fails for from gives i if in \
    instead into is it not of on or so that the then this to using via was when which will with works you your";

pub const PYTHON_MODULES: &str = "__future__ _thread abc argparse array ast asyncio asyncore atexit base64 binascii \
    bisect builtins bz2 cProfile calendar cgi cgitb cmath cmd code codecs collections colorsys compileall concurrent \
    configparser contextlib contextvars copy copyreg crypt csv ctypes curses dataclasses datetime dbm decimal difflib \
    dis distutils doctest email encodings ensurepip enum errno faulthandler fcntl filecmp fileinput fnmatch fractions \
    ftplib functools gc getopt getpass gettext glob graphlib grp gzip hashlib heapq hmac html http imaplib imghdr imp \
    importlib inspect io ipaddress itertools json keyword linecache locale logging lzma mailbox marshal math mimetypes \
    mmap msvcrt multiprocessing netrc ntpath numbers operator optparse os pathlib pdb pickle pickletools pipes pkgutil \
    platform plistlib poplib posix posixpath pprint profile pstats pty pwd py_compile pydoc queue quopri random re \
    readline reprlib resource runpy sched secrets select selectors shelve shlex shutil signal site smtpd smtplib \
    socket socketserver sqlite3 ssl stat statistics string struct subprocess symtable sys sysconfig syslog tarfile \
    telnetlib tempfile termios textwrap threading time timeit tkinter token tokenize tomllib trace traceback \
    tracemalloc tty turtle types typing unicodedata unittest urllib uuid venv warnings wave weakref webbrowser winreg \
    winsound wsgiref xml xmlrpc zipapp zipfile zipimport zlib zoneinfo \
    BaseHTTPServer SimpleHTTPServer StringIO cPickle cStringIO commands cookielib HTMLParser httplib thread urllib2 \
    urlparse xmlrpclib";

pub const NODE_MODULES: &str = "assert async_hooks buffer child_process cluster console crypto dgram dns events fs \
    http http2 https module net os path perf_hooks process querystring readline stream string_decoder timers tls tty \
    url util v8 vm worker_threads zlib";

pub const GO_PACKAGES: &str = "archive bufio bytes cmp compress container context crypto database debug embed encoding \
    errors expvar flag fmt go hash html image io iter log maps math mime net os path plugin reflect regexp runtime \
    slices sort strconv strings sync syscall testing text time unicode unsafe";

pub const RUST_CRATES: &str = "std core alloc proc_macro test";

pub const R_PACKAGES: &str =
    "base compiler datasets graphics grDevices grid methods parallel splines stats tools utils";

pub const JVM_ROOTS: &str = "java javax jdk sun kotlin scala groovy";

/// Many packages share each of these first parts of a path.
pub const NAMESPACES: &str = "google azure androidx jakarta kotlinx reactor software";

/// Haskell's modules start with these, whatever their package.
pub const HASKELL_ROOTS: &str = "Data Control System Text Prelude Network Debug Foreign GHC Numeric";
