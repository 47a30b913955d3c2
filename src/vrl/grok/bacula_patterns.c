// Bacula's log, under the names and with the fields that Logstash's users know.
#include "vrl/grok/pieces.h"

#define VOLUME "\"%{BACULA_VOLUME:volume}\""
#define DEVICE "[Dd]evice \"%{BACULA_DEVICE:device}\""
#define JOB "%{BACULA_JOB:job}"
#define AT_PATH " \\(%{BACULA_DEVICEPATH}\\)"
#define AT_TIME " at \\S++ [0-9:]++."
#define PRUNED "[0-9]++ Jobs? for client %{BACULA_HOST:client} from catalog."
#define FILE_ERROR(words) " +" words " .*?: ERR=%{GREEDYDATA:berror}"
#define NO_CONNECTION(level, words) \
    level ": \\S++ " words " connect to (?:Storage daemon|Client: %{BACULA_HOST:client}) on \\S++ ERR=.*"

// clang-format off
#define MESSAGES(X) \
    X("MAX_CAPACITY", "User defined maximum volume capacity %{BACULA_CAPACITY} exceeded on " DEVICE AT_PATH) \
    X("END_VOLUME", "End of medium on Volume " VOLUME " Bytes=%{BACULA_CAPACITY} Blocks=%{BACULA_CAPACITY}" AT_TIME) \
    X("NEW_VOLUME", "Created new Volume " VOLUME " in catalog.") \
    X("NEW_LABEL", "Labeled new Volume " VOLUME " on " DEVICE AT_PATH ".") \
    X("WROTE_LABEL", "Wrote label to prelabeled Volume " VOLUME " on device \"%{BACULA_DEVICE}\"" AT_PATH) \
    X("NEW_MOUNT", "New volume " VOLUME " mounted on " DEVICE AT_PATH AT_TIME) \
    X("NOOPEN", FILE_ERROR("Cannot open")) \
    X("NOOPENDIR", FILE_ERROR("Could not open directory")) \
    X("NOSTAT", FILE_ERROR("Could not stat")) \
    X("NOJOBS", "There are no more Jobs associated with Volume " VOLUME ". Marking it purged.") \
    X("ALL_RECORDS_PRUNED", "All records pruned from Volume " VOLUME "; marking it \"Purged\"") \
    X("BEGIN_PRUNE_JOBS", "Begin pruning Jobs older than [^.]*+[.]") \
    X("BEGIN_PRUNE_FILES", "Begin pruning Files.") \
    X("PRUNED_JOBS", "Pruned " PRUNED) \
    X("PRUNED_FILES", "Pruned Files from " PRUNED) \
    X("ENDPRUNE", "End auto prune.") \
    X("STARTJOB", "Start Backup JobId [0-9]++, Job=" JOB) \
    X("STARTRESTORE", "Start Restore Job " JOB) \
    X("USEDEVICE", "Using " DEVICE) \
    X("DIFF_FS", " +/.*? is a different filesystem. Will not descend from /.*? into it.") \
    X("JOBEND", "Job write elapsed time = " UP_TO(",", "elapsed") " Transfer rate = [0-9.]++ [KMG]? Bytes/second") \
    X("NOPRUNE_JOBS", "No Jobs found to prune.") \
    X("NOPRUNE_FILES", "No Files found to prune.") \
    X("VOLUME_PREVWRITTEN", "Volume " VOLUME " previously written, moving to end of data.") \
    X("READYAPPEND", "Ready to append to end of Volume " VOLUME " size=[0-9]++") \
    X("CANCELLING", "Cancelling duplicate JobId=[0-9]++.") \
    X("MARKCANCEL", "JobId [0-9]++, Job " JOB " marked to be canceled.") \
    X("CLIENT_RBJ", "shell command: run ClientRunBeforeJob \"(?<runjob>.*)\"") \
    X("VSS", "Generate VSS|VSS(?: Writer)?") \
    X("MAXSTART", "Fatal error: Job canceled because max start delay time exceeded.") \
    X("DUPLICATE", "Fatal error: JobId " DIGITS("duplicate") " already running. Duplicate job not allowed.") \
    X("NOJOBSTAT", "Fatal error: No Job status returned from FD.") \
    X("FATAL_CONN", NO_CONNECTION("Fatal error", "Unable to")) \
    X("NO_CONNECT", NO_CONNECTION("Warning", "Could not")) \
    X("NO_AUTH", "Fatal error: Unable to authenticate with File daemon at .*?Possible causes:") \
    X("NOSUIT", "No prior or suitable Full backup found in catalog. Doing FULL backup.") \
    X("JOB", "(?:Error: )?Bacula %{BACULA_HOST} %{BACULA_VERSION} \\(\\w++\\):") \
    X("NOPRIOR", "No prior Full backup Job record found.")

#define MESSAGE_PATTERN(name, pattern) {"BACULA_LOG_" name, pattern},
#define OR_MESSAGE(name, ...) "|%{BACULA_LOG_" name "}"

const NamedPattern grok_bacula_patterns[] = {
    {"BACULA_TIMESTAMP", "[0-9]{1,2}-%{MONTH} [0-9]{1,2}:%{MINUTE}"},
    {"BACULA_HOST", "[-0-9A-Za-z]+"},
    {"BACULA_VOLUME", "%{USERNAME}"},
    {"BACULA_DEVICE", "%{USERNAME}"},
    {"BACULA_JOB", "%{USERNAME}"},
    {"BACULA_VERSION", "%{USERNAME}"},
    {"BACULA_DEVICEPATH", "%{UNIXPATH}"},
    {"BACULA_CAPACITY", "[0-9]++(?:,[0-9]{3})*"},
    MESSAGES(MESSAGE_PATTERN)
    {"BACULA_LOGLINE", "%{BACULA_TIMESTAMP:bts} %{BACULA_HOST:hostname} JobId " DIGITS("jobid") ": (?:(?!)" MESSAGES(OR_MESSAGE) ")"},
    {0},
};
// clang-format on
