// Nagios's log, under the names and with the fields that Logstash's users know.
#include "vrl/grok/pieces.h"

#define PART(field) FIELD("_NAGIOS_PART", "nagios_" field) ";"
#define REST(field) FIELD("GREEDYDATA", "nagios_" field)
#define OPEN(field) FIELD("DATA", "nagios_" field) // empty, unless the user's pattern goes on, as with `$`
#define HOST PART("hostname")
#define SERVICE PART("service")
#define STATE PART("state")

// clang-format off
#define EVENTS(X) \
    X("CURRENT_SERVICE_STATE", "CURRENT SERVICE STATE", HOST SERVICE STATE PART("statetype") PART("statecode") REST("message")) \
    X("CURRENT_HOST_STATE", "CURRENT HOST STATE", HOST STATE PART("statetype") PART("statecode") REST("message")) \
    X("SERVICE_NOTIFICATION", "SERVICE NOTIFICATION", PART("notifyname") HOST SERVICE STATE PART("contact") REST("message")) \
    X("HOST_NOTIFICATION", "HOST NOTIFICATION", PART("notifyname") HOST STATE PART("contact") REST("message")) \
    X("SERVICE_ALERT", "SERVICE ALERT", HOST SERVICE STATE PART("statelevel") PART("attempt") REST("message")) \
    X("HOST_ALERT", "HOST ALERT", HOST STATE PART("statelevel") PART("attempt") REST("message")) \
    X("SERVICE_FLAPPING_ALERT", "SERVICE FLAPPING ALERT", HOST SERVICE STATE REST("message")) \
    X("HOST_FLAPPING_ALERT", "HOST FLAPPING ALERT", HOST STATE REST("message")) \
    X("SERVICE_DOWNTIME_ALERT", "SERVICE DOWNTIME ALERT", HOST SERVICE STATE REST("comment")) \
    X("HOST_DOWNTIME_ALERT", "HOST DOWNTIME ALERT", HOST STATE REST("comment")) \
    X("PASSIVE_SERVICE_CHECK", "PASSIVE SERVICE CHECK", HOST SERVICE STATE REST("comment")) \
    X("PASSIVE_HOST_CHECK", "PASSIVE HOST CHECK", HOST STATE REST("comment")) \
    X("SERVICE_EVENT_HANDLER", "SERVICE EVENT HANDLER", HOST SERVICE STATE PART("statelevel") OPEN("event_handler_name")) \
    X("HOST_EVENT_HANDLER", "HOST EVENT HANDLER", HOST STATE PART("statelevel") OPEN("event_handler_name")) \
    X("TIMEPERIOD_TRANSITION", "TIMEPERIOD TRANSITION", SERVICE PART("unknown1") OPEN("unknown2"))

#define COMMANDS(X) \
    X("DISABLE_SVC_CHECK", HOST OPEN("service")) \
    X("ENABLE_SVC_CHECK", HOST OPEN("service")) \
    X("DISABLE_HOST_CHECK", OPEN("hostname")) \
    X("ENABLE_HOST_CHECK", OPEN("hostname")) \
    X("PROCESS_HOST_CHECK_RESULT", HOST STATE REST("check_result")) \
    X("PROCESS_SERVICE_CHECK_RESULT", HOST SERVICE STATE REST("check_result")) \
    X("SCHEDULE_HOST_DOWNTIME", HOST PART("start_time") PART("end_time") PART("fixed") PART("trigger_id") PART("duration") \
      UP_TO(";", "author") "%{DATA:comment}") \
    X("DISABLE_HOST_SVC_NOTIFICATIONS", REST("hostname")) \
    X("ENABLE_HOST_SVC_NOTIFICATIONS", REST("hostname")) \
    X("DISABLE_HOST_NOTIFICATIONS", REST("hostname")) \
    X("ENABLE_HOST_NOTIFICATIONS", REST("hostname")) \
    X("DISABLE_SVC_NOTIFICATIONS", HOST REST("service")) \
    X("ENABLE_SVC_NOTIFICATIONS", HOST REST("service"))

#define EVENT_PATTERNS(name, words, parts) \
    {"NAGIOS_TYPE_" name, words}, \
    {"NAGIOS_" name, FIELD("NAGIOS_TYPE_" name, "nagios_type") ": " parts},
#define COMMAND_PATTERNS(name, parts) \
    {"NAGIOS_EC_" name, name}, \
    {"NAGIOS_EC_LINE_" name, "%{NAGIOS_TYPE_EXTERNAL_COMMAND:nagios_type}: " FIELD("NAGIOS_EC_" name, "nagios_command") ";" parts},
#define OR_EVENT(name, ...) "|%{NAGIOS_" name "}"
#define OR_COMMAND(name, ...) "|%{NAGIOS_EC_LINE_" name "}"

const NamedPattern grok_nagios_patterns[] = {
    {"_NAGIOS_PART", "[^;\\n]*+"},
    {"NAGIOSTIME", "\\[" NUMBER("nagios_epoch") "\\]"},
    {"NAGIOS_WARNING", "Warning: *+" REST("message")},
    {"NAGIOS_TYPE_EXTERNAL_COMMAND", "EXTERNAL COMMAND"},
    {"NAGIOS_EC_SCHEDULE_SERVICE_DOWNTIME", "SCHEDULE_SERVICE_DOWNTIME"},
    EVENTS(EVENT_PATTERNS)
    COMMANDS(COMMAND_PATTERNS)
    {"NAGIOSLOGLINE", "%{NAGIOSTIME} (?:%{NAGIOS_WARNING}" EVENTS(OR_EVENT) COMMANDS(OR_COMMAND) ")"},
    {0},
};
// clang-format on
