#include "base/glue.h"

#include <cctz/time_zone.h>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <unistd.h>

const char *glue_parse_double(const char *from, const char *to, double *number)
{
    auto [end, problem] = std::from_chars(from, to, *number);
    if (problem == std::errc::result_out_of_range)
        *number = std::strtod(std::string(from, end).c_str(), nullptr);
    return problem == std::errc::invalid_argument ? nullptr : end;
}

char *glue_print_double(char *from, char *to, double number, bool scientific)
{
    return std::to_chars(from, to, number, scientific ? std::chars_format::scientific : std::chars_format::fixed).ptr;
}

const void *glue_zone_load(const char *name)
{
    if (!name) {
        static const cctz::time_zone local = cctz::local_time_zone();
        return &local;
    }
    static std::mutex lock;
    static auto *zones = new std::map<std::string, cctz::time_zone, std::less<>>;
    std::lock_guard<std::mutex> guard(lock);
    if (auto known = zones->find(name); known != zones->end())
        return &known->second;
    // cctz remembers for ever each name that it fails to load, and names may come from events.
    const char *folder = std::getenv("TZDIR");
    std::string path = std::string(folder && *folder ? folder : "/usr/share/zoneinfo") + "/" + name;
    cctz::time_zone zone;
    if ((std::string(name) != "UTC" && access(path.c_str(), R_OK) != 0) || !cctz::load_time_zone(name, &zone))
        return nullptr;
    return &zones->emplace(name, zone).first->second;
}

const void *glue_zone_fixed(int32_t offset_seconds)
{
    static std::mutex lock;
    static auto *zones = new std::map<int32_t, cctz::time_zone>;
    std::lock_guard<std::mutex> guard(lock);
    return &zones->emplace(offset_seconds, cctz::fixed_time_zone(cctz::seconds(offset_seconds))).first->second;
}

void glue_zone_name(const void *zone, char *name, size_t bytes)
{
    std::snprintf(name, bytes, "%s", static_cast<const cctz::time_zone *>(zone)->name().c_str());
}

int32_t glue_zone_offset(const void *zone, int64_t unix_seconds, const char **abbreviation)
{
    auto instant = cctz::time_point<cctz::seconds>(cctz::seconds(unix_seconds));
    auto found = static_cast<const cctz::time_zone *>(zone)->lookup(instant);
    *abbreviation = found.abbr;
    return found.offset;
}

void glue_zone_instants(const void *zone, int64_t wall_seconds, int64_t *before, int64_t *after)
{
    auto found = static_cast<const cctz::time_zone *>(zone)->lookup(cctz::civil_second() + wall_seconds);
    *before = found.pre.time_since_epoch().count();
    *after = found.post.time_since_epoch().count();
}
