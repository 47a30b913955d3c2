// The names and categories are the ones that Vector's fast mode gives, since users have them in tables and queries.
#include "vrl/agent/rules.h"

#include <pthread.h>

typedef struct {
    const char *pattern, *fields[AGENT_FIELDS];
} Row;

#define NUMBER "([0-9.]+)"
#define HOLDS(text) "(?=.*" text ")"
#define ROBOT(pattern, name)                            \
    {                                                   \
        pattern, { name, [AGENT_CATEGORY] = "crawler" } \
    }
#define BROWSER(pattern, name)  \
    {                           \
        pattern, { name, "$1" } \
    }
#define DEVICE(pattern, name, system, category)         \
    {                                                   \
        pattern, { name, "$1", system, NULL, category } \
    }
#define CONSOLE(pattern, name)                           \
    {                                                    \
        pattern, { name, NULL, name, "$1", "appliance" } \
    }
#define TOOL(pattern, name, version)                          \
    {                                                         \
        pattern, { name, version, [AGENT_CATEGORY] = "misc" } \
    }
#define SYSTEM(pattern, name, category)                    \
    {                                                      \
        pattern, { [AGENT_SYSTEM] = name, "$1", category } \
    }

// clang-format off
// Browsers name one another, so the more particular come first. Only they leave the category to `systems`.
static const Row clients[] = {
    ROBOT("compatible; Googlebot-Mobile", "Googlebot Mobile"),
    ROBOT("compatible; Googlebot|Googlebot-Image/", "Googlebot"),
    ROBOT("AdsBot-Google-Mobile;", "AdsBot-Google-Mobile"),
    ROBOT("^AdsBot-Google", "AdsBot-Google"),
    ROBOT("Mediapartners-Google", "Google Mediapartners"),
    ROBOT("Feedfetcher-Google", "Google Feedfetcher"),
    ROBOT("AppEngine-Google", "Google AppEngine"),
    ROBOT("Google Web Preview", "Google Web Preview"),
    ROBOT("FeedBurner/", "Google FeedBurner"),
    ROBOT("Yahoo! Slurp", "Yahoo! Slurp"),
    ROBOT("YahooFeedSeeker|Y!J-BR|crawler \\(http://\\w+\\.yahoo\\.co\\.jp", "Yahoo! Japan"),
    ROBOT("Yahoo Pipes", "Yahoo! Pipes"),
    ROBOT("msnbot", "msnbot"),
    ROBOT("bingbot", "bingbot"),
    ROBOT("BingPreview", "BingPreview"),
    ROBOT("Baiduspider", "Baiduspider"),
    ROBOT("Yeti.*naver\\.", "Naver Yeti"),
    ROBOT("facebookexternalhit", "facebook"),
    ROBOT("Twitterbot", "twitter"),
    ROBOT("ichiro.*goo|gooblogsearch", "goo"),
    ROBOT("Apple-PubSub", "Apple iCloud"),
    ROBOT("radian6\\.com", "salesforce radian6"),
    ROBOT("Genieo/", "Genieo Web Filter"),
    ROBOT("topsy\\.com/butterfly", "topsy Butterfly"),
    ROBOT("rogerbot.*seomoz", "SeoMoz rogerbot"),
    ROBOT("AhrefsBot", "ahref AhrefsBot"),
    ROBOT("(?:livedoor|Fastladder) FeedFetcher", "livedoor FeedFetcher"),
    ROBOT("Hatena (?:Antenna|Pagetitle|Diary)", "Hatena"),
    ROBOT("mixi-(?:check|(?:news-)?crawler)", "mixi"),
    ROBOT("Indy Library", "Indy Library"),
    ROBOT("trendictionbot", "trendiction"),

    DEVICE("(Google|Naver) (?:Wireless )?Transcoder", "Mobile Transcoder", "Mobile Transcoder", "mobilephone"),
    BROWSER("compatible; MSIE(?: " NUMBER ";)?", "Internet Explorer"),
    BROWSER("Trident/(?:.*? rv:" NUMBER ")?", "Internet Explorer"),
    BROWSER("IEMobile(?:/" NUMBER ";)?", "Internet Explorer"),
    BROWSER("(?:Edg/|Edge/|EdgA/|EdgiOS/)" NUMBER, "Edge"),
    BROWSER("Vivaldi/" NUMBER, "Vivaldi"),
    BROWSER("FxiOS/" NUMBER, "Firefox"),
    BROWSER("YaBrowser/" NUMBER, "Yandex Browser"),
    BROWSER("SamsungBrowser/" NUMBER "?", "SamsungBrowser"),
    BROWSER("; wv" HOLDS("Chrome") "(?:.*?Version/" NUMBER ")?", "Webview"),
    BROWSER("Safari/.*OPR/" NUMBER, "Opera"),
    BROWSER("(?:Chrome/|CriOS/|CrMo/)" NUMBER HOLDS("Safari/"), "Chrome"),
    BROWSER("GSA/" NUMBER HOLDS("Safari/"), "Google Search App"),
    BROWSER("\\A(?=.*?Version/" NUMBER "|).*Safari/", "Safari"),
    BROWSER("Firefox/" NUMBER "?", "Firefox"),
    BROWSER("Opera(?|.*Version/" NUMBER "|[ /]" NUMBER "|)", "Opera"),
    BROWSER("(?:iPhone;|iPad;|iPod) .*like Mac OS X(?:.*?Version/" NUMBER ")?", "Webview"),

    DEVICE("(?|DoCoMo(?:/[0-9.]+[ /](\\w+))?|\\((\\w+);FOMA;)", "docomo", "docomo", "mobilephone"),
    DEVICE("KDDI-(\\w*)", "au by KDDI", "au", "mobilephone"),
    DEVICE("(?:SoftBank|Vodafone|J-PHONE)(?:/[0-9.]+/([-\\w]+))?", "SoftBank Mobile", "SoftBank", "mobilephone"),
    DEVICE("(?:WILLCOM|DDIPOCKET)(?:;[^/]+/([-\\w]+))?", "WILLCOM", "WILLCOM", "mobilephone"),
    DEVICE("jig browser(?:[^;]+; (\\w+))?", "jig browser", "jig", "mobilephone"),
    DEVICE("emobile/|OpenBrowser|Obigo-Browser", "emobile", "emobile", "mobilephone"),
    DEVICE("SymbianOS", "SymbianOS", "SymbianOS", "mobilephone"),
    DEVICE("(Hatena|livedoor)-Mobile-Gateway", "Mobile Transcoder", "Mobile Transcoder", "mobilephone"),
    DEVICE("InettvBrowser", "InternetTVBrowser", "DigitalTV", "appliance"),
    CONSOLE("PlayStation Portable\\)(?:; " NUMBER ")?", "PlayStation Portable"),
    CONSOLE("PlayStation Vita(?: " NUMBER ")?", "PlayStation Vita"),
    CONSOLE("PLAYSTATION 3;? " NUMBER "?", "PlayStation 3"),
    CONSOLE("PlayStation 4 " NUMBER "?", "PlayStation 4"),
    CONSOLE("Nintendo 3DS", "Nintendo 3DS"),
    CONSOLE("Nintendo DSi", "Nintendo DSi"),
    CONSOLE("Nintendo WiiU", "Nintendo Wii U"),
    CONSOLE("Nintendo Wii", "Nintendo Wii"),
    TOOL("AppleSyndication", "Safari RSSReader", NULL),
    TOOL("Google Desktop/", "Google Desktop", NULL),
    TOOL("Windows-RSS-Platform", "Windows RSSReader", NULL),
};

static const Row systems[] = {
    {"Xbox One", {"Xbox One", NULL, "Xbox One", NULL, "appliance"}},
    {"Xbox", {"Xbox 360", NULL, "Xbox 360", NULL, "appliance"}},
    SYSTEM("Windows (NT 10\\.0)\\b", "Windows 10", "pc"),
    SYSTEM("Windows (NT 6\\.3)\\b", "Windows 8.1", "pc"),
    SYSTEM("Windows (NT 6\\.2)\\b", "Windows 8", "pc"),
    SYSTEM("Windows (NT 6\\.1)\\b", "Windows 7", "pc"),
    SYSTEM("Windows (NT 6\\.0)\\b", "Windows Vista", "pc"),
    SYSTEM("Windows (NT 5\\.1)\\b", "Windows XP", "pc"),
    SYSTEM("Windows (NT 5\\.0)\\b", "Windows 2000", "pc"),
    SYSTEM("Windows (NT 4\\.0)\\b", "Windows NT 4.0", "pc"),
    SYSTEM("(?|Windows (98)|\\(Win(98);)", "Windows 98", "pc"),
    SYSTEM("Windows (95)", "Windows 95", "pc"),
    SYSTEM("Windows (CE)", "Windows CE", "smartphone"),
    SYSTEM("Windows Phone (?:OS )?" NUMBER, "Windows Phone OS", "smartphone"),
    SYSTEM("Windows(?![ ;\\w]*?Windows \\w| [ .\\w]+[;)])", "Windows UNKNOWN Ver", "pc"),
    SYSTEM("iPod(?:.*? OS ([0-9_]+) like)?", "iPod", "smartphone"),
    SYSTEM("iPad(?:.*? OS ([0-9_]+) like)?", "iPad", "smartphone"),
    SYSTEM("iPhone(?:.*? OS ([0-9_]+) like)?", "iPhone", "smartphone"),
    SYSTEM("Mac OS X(?: (10[._][0-9._]+)[;)])?", "Mac OSX", "pc"),
    SYSTEM("Android(?:[- ]([0-9]+(?:\\.[0-9]+){0,2}))?", "Android", "smartphone"),
    SYSTEM("Linux", "Linux", "pc"),
    SYSTEM("CFNetwork", "iOS", "smartphone"),
    SYSTEM("BB10(?:.*Version/" NUMBER ")?", "BlackBerry 10", "smartphone"),
    SYSTEM("BlackBerry(?:[0-9]+/" NUMBER ")?", "BlackBerry", "smartphone"),
    SYSTEM("\\((?:Mobile|Tablet);.* rv:" NUMBER "\\) Gecko/\\S+ Firefox/", "Firefox OS", "smartphone"),
    SYSTEM("KDDI-", "au", "mobilephone"),
    SYSTEM("WILLCOM|DDIPOCKET", "WILLCOM", "mobilephone"),
    SYSTEM("SymbianOS", "SymbianOS", "mobilephone"),
    SYSTEM("Nintendo DSi", "Nintendo DSi", "appliance"),
    SYSTEM("Nintendo Wii;", "Nintendo Wii", "appliance"),
    SYSTEM("(?:Mac_PowerPC|Macintosh; U; PPC;)(?:.*rv:" NUMBER ")?", "Mac OS Classic", "pc"),
    SYSTEM("X11; FreeBSD (?:([^;)]+);)?", "BSD", "pc"),
    SYSTEM("X11; CrOS (?:([^)]+)\\))?", "ChromeOS", "pc"),
};

// For agents that name neither a known client nor a system.
static const Row guesses[] = {
    DEVICE("Sleipnir/" NUMBER "?", "Sleipnir", "Windows UNKNOWN Ver", "pc"),
    TOOL("^curl/", "HTTP Library", "curl"),
    TOOL("^Wget/", "HTTP Library", "wget"),
    TOOL("^Java/|[- ]HttpClient(?:/|$)|Java\\(TM\\) 2 Runtime", "HTTP Library", "Java"),
    TOOL("^(?:Python-urllib|Twisted )", "HTTP Library", "python"),
    TOOL("^(?:libwww-perl|WWW-Mechanize|LWP[: ]|lwp-trivial)", "HTTP Library", "perl"),
    TOOL("^(?:Ruby|Typhoeus|feedzirra)", "HTTP Library", "ruby"),
    TOOL("^(?:PHP|CakePHP|WordPress|PukiWiki|PECL::HTTP)\\b|HTTP_Request", "HTTP Library", "php"),
    TOOL("(?i)rss(?:\\b(?=.)|_|reader|bar)|headline-reader|cococ/", "RSSReader", NULL),
    ROBOT("(?i)(?:bot|crawler|spider)(?:\\b|_)|feed ?parser|web ?parser|watch ?dog", "misc crawler"),
    ROBOT("ia_archiver|PostRank/|Rome Client|Summify|UnwindFetchor", "misc crawler"),
};
// clang-format on

static AgentRules client_rules, system_rules, guess_rules;

static void add_rows(AgentRules *rules, const Row *rows, size_t count)
{
    static Arena arena;
    for (const Row *row = rows; row < rows + count; row++) {
        Str templates[AGENT_FIELDS];
        for (size_t i = 0; i < AGENT_FIELDS; i++)
            templates[i] = str_of(row->fields[i] ? row->fields[i] : "");
        agent_rules_add(&arena, rules, str_of(row->pattern), templates);
    }
}

static void build_rules(void)
{
    add_rows(&client_rules, clients, COUNT(clients));
    add_rows(&system_rules, systems, COUNT(systems));
    add_rows(&guess_rules, guesses, COUNT(guesses));
}

bool agent_classify(const Agent *agent, Arena *arena, Str *fields, Error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_rules);
    RegexResult result = agent_match(agent, &client_rules, arena, fields, err);
    if (result != REGEX_FAILED && fields[AGENT_CATEGORY].len == 0)
        result = agent_match(agent, &system_rules, arena, fields, err);
    if (result == REGEX_MISS && fields[AGENT_BROWSER].len == 0)
        result = agent_match(agent, &guess_rules, arena, fields, err);

    // Apple writes 17_4 for 17.4.
    Str *version = &fields[AGENT_SYSTEM_VERSION];
    if (version->len > 0 && version->ptr[0] <= '9') {
        char *dotted = arena_text(arena, *version);
        for (char *at = dotted; (at = strchr(at, '_'));)
            *at = '.';
        version->ptr = dotted;
    }
    return result != REGEX_FAILED;
}
