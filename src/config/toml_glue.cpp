#include "config/toml_glue.h"

#include <algorithm>
#include <charconv>
#include <sstream>
#include <toml++/toml.h>

namespace
{

std::string literal_text(const toml::node &node)
{
    if (const auto *integer = node.as_integer())
        return std::to_string(integer->get());
    if (const auto *real = node.as_floating_point()) {
        char digits[32];
        std::string text{digits, std::to_chars(digits, std::end(digits), real->get()).ptr};
        return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
    }
    std::ostringstream text;
    text << toml::node_view<const toml::node>(node);
    return text.str();
}

class Teller
{
    bool (*visit)(void *, TomlEvent);
    void *context;

  public:
    Teller(bool (*visitor)(void *, TomlEvent), void *its_context) : visit(visitor), context(its_context) {}

    bool tell(TomlEventType type, const toml::source_region &source, std::string_view text = {}) const
    {
        return visit(context, {type, text.data(), text.size(), source.begin.line, source.begin.column});
    }

    bool walk_members(const toml::table &table) const
    {
        std::vector<std::pair<const toml::key *, const toml::node *>> members;
        for (auto &&[key, value] : table)
            members.emplace_back(&key, &value);
        std::sort(members.begin(), members.end(),
                  [](auto a, auto b) { return a.first->source().begin < b.first->source().begin; });
        return std::all_of(members.begin(), members.end(), [this](auto member) {
            return tell(TOML_KEY, member.first->source(), member.first->str()) && walk(*member.second);
        });
    }

    bool walk(const toml::node &node) const
    {
        if (const auto *table = node.as_table())
            return tell(TOML_TABLE, node.source()) && walk_members(*table) && tell(TOML_END, node.source());
        if (const auto *array = node.as_array())
            return tell(TOML_ARRAY, node.source()) &&
                   std::all_of(array->begin(), array->end(), [this](const toml::node &item) { return walk(item); }) &&
                   tell(TOML_END, node.source());
        if (const auto *string = node.as_string())
            return tell(TOML_STRING, node.source(), string->get());
        return tell(TOML_LITERAL, node.source(), literal_text(node));
    }
};

} // namespace

bool glue_toml_parse(const char *text, size_t len, bool (*visit)(void *context, TomlEvent event), void *context)
{
    Teller teller{visit, context};
    try {
        return teller.walk(toml::parse(std::string_view(text, len)));
    } catch (const toml::parse_error &error) {
        teller.tell(TOML_ERROR, error.source(), error.description());
        return false;
    }
}
