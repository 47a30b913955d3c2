// MaxMind's databases, which map networks to records.
#include "vrl/enrichment/table.h"

#include "base/file.h"
#include "base/number.h"
#include "codec/json.h"
#include "vrl/stdlib/address.h"

#include <fcntl.h>
#include <math.h>
#include <maxminddb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

// A field of a geoip table, and its path in a record. The locale follows "names".
typedef struct {
    const char *name, *path[4];
} GeoField;

static const GeoField city_fields[] = {
    {"city_name", {"city", "names"}},
    {"continent_code", {"continent", "code"}},
    {"country_code", {"country", "iso_code"}},
    {"country_name", {"country", "names"}},
    {"region_code", {"subdivisions", "-1", "iso_code"}},
    {"region_name", {"subdivisions", "-1", "names"}},
    {"postal_code", {"postal", "code"}},
    {"metro_code", {"location", "metro_code"}},
    {"latitude", {"location", "latitude"}},
    {"longitude", {"location", "longitude"}},
    {"timezone", {"location", "time_zone"}},
    {0},
};
static const GeoField provider_fields[] = {
    {"autonomous_system_number"}, {"autonomous_system_organization"}, {"isp"}, {"organization"}, {0}};
static const GeoField connection_fields[] = {{"connection_type"}, {0}};
static const GeoField anonymity_fields[] = {{"is_anonymous"},
                                            {"is_anonymous_vpn"},
                                            {"is_hosting_provider"},
                                            {"is_public_proxy"},
                                            {"is_residential_proxy"},
                                            {"is_tor_exit_node"},
                                            {0}};

static const struct {
    const char *database_types;
    const GeoField *fields;
} geo_kinds[] = {
    {"GeoIP2-City GeoLite2-City GeoIP2-Country GeoLite2-Country", city_fields},
    {"GeoIP2-ISP GeoLite2-ASN", provider_fields},
    {"GeoIP2-Connection-Type", connection_fields},
    {"GeoIP2-Anonymous-IP", anonymity_fields},
};

typedef struct {
    Table table;
    MMDB_s database;
    const GeoField *fields; // NULL for whole records
    const char *locale;
} MmdbTable;

static Value value_of_scalar(const MMDB_entry_data_s *data)
{
    switch (data->has_data ? data->type : 0) {
    case MMDB_DATA_TYPE_UTF8_STRING:
    case MMDB_DATA_TYPE_BYTES: return value_string((Str){data->utf8_string, data->data_size});
    case MMDB_DATA_TYPE_BOOLEAN: return value_bool(data->boolean);
    case MMDB_DATA_TYPE_INT32: return value_int(data->int32);
    case MMDB_DATA_TYPE_UINT16: return value_int(data->uint16);
    case MMDB_DATA_TYPE_UINT32: return value_int(data->uint32);
    case MMDB_DATA_TYPE_UINT64:
        return data->uint64 > INT64_MAX ? value_float((double)data->uint64) : value_int((int64_t)data->uint64);
    case MMDB_DATA_TYPE_UINT128:
        return data->uint128 > INT64_MAX ? value_float((double)data->uint128) : value_int((int64_t)data->uint128);
    case MMDB_DATA_TYPE_FLOAT: return isnan(data->float_value) ? value_null() : value_float(data->float_value);
    case MMDB_DATA_TYPE_DOUBLE: return isnan(data->double_value) ? value_null() : value_float(data->double_value);
    default: return value_null();
    }
}

// The list holds a record's values depth first, and the library has checked their number and depth.
static Value take_value(Arena *arena, const MMDB_entry_data_list_s **list)
{
    const MMDB_entry_data_s *data = &(*list)->entry_data;
    *list = (*list)->next;
    if (data->type == MMDB_DATA_TYPE_ARRAY) {
        Value array = array_new(arena, data->data_size);
        while (array.len < data->data_size)
            array_push(arena, &array, take_value(arena, list));
        return array;
    }
    if (data->type != MMDB_DATA_TYPE_MAP)
        return value_of_scalar(data);
    Field *fields = ARENA_ARRAY(arena, Field, data->data_size);
    for (size_t i = 0; i < data->data_size; i++) {
        fields[i].key = as_str(take_value(arena, list));
        fields[i].value = take_value(arena, list);
    }
    return value_object(object_of_fields(arena, fields, data->data_size));
}

static int read_record(MMDB_entry_s *entry, Arena *arena, Value *row)
{
    MMDB_entry_data_list_s *list = NULL;
    int status = MMDB_get_entry_data_list(entry, &list);
    if (status == MMDB_SUCCESS)
        *row = take_value(arena, &(const MMDB_entry_data_list_s *){list});
    MMDB_free_entry_data_list(list);
    return status == MMDB_SUCCESS && row->kind != VALUE_OBJECT ? MMDB_INVALID_DATA_ERROR : status;
}

static Value network_of(Arena *arena, IpAddress ip, int prefix)
{
    for (int bit = prefix; bit < (int)ip.len * 8; bit++)
        ip.bytes[bit / 8] &= (uint8_t) ~(0x80 >> bit % 8);
    Buf text = {.arena = arena};
    buf_add(&text, as_str(ip_to_string(arena, &ip)));
    buf_add_char(&text, '/');
    number_print_int(&text, prefix);
    return value_string(buf_str(&text));
}

static int read_geo_fields(const MmdbTable *t, MMDB_lookup_result_s *found, IpAddress ip, Arena *arena, Value *row)
{
    // A database for IPv6 keeps IPv4 in the last 32 bits.
    int prefix = found->netmask - (ip.len == 4 && t->database.metadata.ip_version == 6 ? 96 : 0);
    FIELD_LIST(fields);
    fields_add(arena, &fields, STR("network"), network_of(arena, ip, MAX(prefix, 0)));
    for (const GeoField *field = t->fields; field->name; field++) {
        const char *path[COUNT(field->path) + 1] = {field->name};
        for (size_t i = 0; field->path[i]; i++) {
            path[i] = field->path[i];
            path[i + 1] = strcmp(path[i], "names") == 0 ? t->locale : NULL;
        }
        MMDB_entry_data_s data = {0};
        int status = MMDB_aget_value(&found->entry, &data, path);
        if (status != MMDB_SUCCESS && status != MMDB_LOOKUP_PATH_DOES_NOT_MATCH_DATA_ERROR)
            return status;
        fields_add(arena, &fields, str_of(field->name), status == MMDB_SUCCESS ? value_of_scalar(&data) : value_null());
    }
    *row = value_object(object_of_fields(arena, fields.items, fields.count));
    return MMDB_SUCCESS;
}

static bool mmdb_find(const void *plan, const TableSearch *search, Arena *arena, Value *rows, Error *err)
{
    const MmdbTable *t = plan;
    IpAddress ip;
    if (search->wanted->kind != VALUE_STRING || !ip_parse(as_str(*search->wanted), &ip))
        return fail(err, ERR_DATA, "%s is not an IP address", json_excerpt(*search->wanted).text);
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    memcpy(ip.len == 4 ? (void *)&v4.sin_addr : &v6.sin6_addr, ip.bytes, ip.len);
    int status;
    MMDB_lookup_result_s found = MMDB_lookup_sockaddr(&t->database, ip.len == 4 ? (void *)&v4 : (void *)&v6, &status);
    if (status == MMDB_IPV6_LOOKUP_IN_IPV4_DATABASE_ERROR || (status == MMDB_SUCCESS && !found.found_entry))
        return true;
    Value row = {0};
    if (status == MMDB_SUCCESS)
        status = t->fields ? read_geo_fields(t, &found, ip, arena, &row) : read_record(&found.entry, arena, &row);
    if (status != MMDB_SUCCESS)
        return fail(err, ERR_DATA, "the database is damaged: %s", MMDB_strerror(status));
    array_push(arena, rows, row);
    return true;
}

static const void *mmdb_plan(Table *table, const TableQuery *query, Error *err)
{
    if (query->count == 1 && !query->is_range[0])
        return table;
    error_set(err, ERR_CONFIG, "the condition must be one address, as in {\"ip\": .client}");
    return NULL;
}

static void mmdb_release(Table *table)
{
    MMDB_close(&((MmdbTable *)table)->database);
    free(table);
}

// The library maps its file, so an update written over it would crash a lookup. It gets a copy in memory instead.
static bool open_copy(const char *path, MMDB_s *database, Error *err)
{
    AUTO(fd_close) int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_errno(err, "opening %s", path);
    AUTO(fd_close) int copy = memfd_create("mmdb", MFD_CLOEXEC);
    for (ssize_t sent; (sent = sendfile(copy, file, NULL, GIB)) != 0;)
        if (sent < 0)
            return fail_errno(err, "reading %s", path);
    char copy_path[32];
    snprintf(copy_path, sizeof copy_path, "/proc/self/fd/%d", copy);
    int status = MMDB_open(copy_path, MMDB_MODE_MMAP, database);
    return status == MMDB_SUCCESS || fail(err, ERR_CONFIG, "%s is not a MaxMind database (is it still compressed?): %s",
                                          path, MMDB_strerror(status));
}

Table *mmdb_table_load(const char *path, Error *err)
{
    MmdbTable *t = NEW(MmdbTable);
    t->table = (Table){mmdb_plan, mmdb_find, mmdb_release, .selects_paths = true};
    if (open_copy(path, &t->database, err))
        return &t->table;
    free(t);
    return NULL;
}

Table *geoip_table_load(const char *path, const char *locale, Error *err)
{
    MmdbTable *t = (MmdbTable *)mmdb_table_load(path, err);
    if (!t)
        return NULL;
    t->table.selects_paths = false;
    t->locale = locale;
    Str type = str_of(t->database.metadata.database_type);
    for (size_t i = 0; i < COUNT(geo_kinds); i++) {
        t->fields = geo_kinds[i].fields;
        if (str_has_word(str_of(geo_kinds[i].database_types), type))
            return &t->table;
    }
    error_set(err, ERR_CONFIG, "%s holds a database of type %s, which needs `type: mmdb`", path, quoted(type).text);
    mmdb_release(&t->table);
    return NULL;
}
