#include "sources/gnmi/gnmi.h"

enum { MAX_SILENCE_MS = 3600000, LAST_CHANCE_MS = 100 };

static void finish(Session *session)
{
    session->state = SESSION_DONE;
    session->device->gnmi->unfinished--;
}

static void hang_up(Session *session)
{
    if (session->call)
        grpc_call_cancel(session->call);
    session->call = NULL;
    watch_off(&session->timer);
    watch_off(&session->watchdog);
}

// The log hears of each trouble once.
static void note_error(Session *session, const char *text, const char *outcome)
{
    Gnmi *gnmi = session->device->gnmi;
    if (!session->is_in_trouble || strcmp(session->last_error, text) != 0)
        log_warn(gnmi->id, "%s, subscription %s: %s%s", session->device->name, session->subscription->node->key, text,
                 outcome);
    session->is_in_trouble = true;
    LOCK(&gnmi->lock);
    free(session->last_error);
    session->last_error = strdup(text);
}

static void retry(Session *session, const char *why)
{
    int64_t retry_ms = session->device->retry_ms;
    hang_up(session);
    note_error(session, why, "; trying again");
    session->failures++;
    session->state = SESSION_WAITING;
    watch_after(&session->timer, retry_ms * 3 / 4 + arc4random_uniform((uint32_t)MIN(retry_ms / 2, INT32_MAX) + 1));
}

static void on_ended(void *context, int status, const char *text)
{
    Session *session = context;
    session->call = NULL;
    if (session->subscription->mode != MODE_ONCE || status == GRPC_UNAVAILABLE) {
        retry(session, text);
        return;
    }
    hang_up(session);
    if (status != GRPC_OK) {
        note_error(session, text, "; giving up");
        session->failures++;
        session->device->gnmi->abandoned++;
    }
    finish(session);
}

// Paths that match nothing are silent for good reason, so the patience doubles until data follows a sync.
static void on_watchdog(void *context)
{
    Session *session = context;
    int64_t since_ms = MAX(session->expected_since_ms, grpc_call_heard_ms(session->call));
    int64_t left_ms = since_ms + session->silence_ms - monotonic_ms();
    // The loop may have been held up by a full spool, so the device is read once more before it is blamed.
    bool was_overdue = session->is_overdue;
    session->is_overdue = left_ms <= 0 && !was_overdue;
    if (left_ms > 0 || !was_overdue) {
        watch_after(&session->watchdog, MAX(left_ms, LAST_CHANCE_MS));
        return;
    }
    Error why;
    error_set(&why, ERR_RETRY, "the stream has been silent for %g s", (double)session->silence_ms / 1000);
    session->silence_ms = MAX(session->silence_ms, MIN(2 * session->silence_ms, MAX_SILENCE_MS));
    retry(session, why.text);
}

static void on_connected(void *context)
{
    Session *session = context;
    session->state = SESSION_SUBSCRIBED;
    session->expected_since_ms = monotonic_ms();
    if (session->silence_ms > 0)
        watch_after(&session->watchdog, session->silence_ms);
}

static void on_sync(Session *session)
{
    session->state = SESSION_SYNCED;
    if (session->subscription->mode == MODE_POLL)
        watch_after(&session->timer, session->subscription->poll_ms);
    if (session->subscription->mode == MODE_ONCE) {
        hang_up(session);
        finish(session);
    }
}

static void on_device_error(Session *session, Str error)
{
    Error said = {ERR_RETRY, "the device sent an error"};
    for (Proto in = proto_open(error, &(bool){0}); proto_next(&in);)
        if (in.tag == PROTO_BYTES(2))
            error_set(&said, ERR_RETRY, "the device sent the error %s", quoted(in.bytes).text);
    note_error(session, said.text, "");
}

static void on_data(Session *session, Str notification, GrpcMessage within)
{
    Gnmi *gnmi = session->device->gnmi;
    if (UNLIKELY(session->is_in_trouble))
        log_info(gnmi->id, "%s, subscription %s: data is coming in", session->device->name,
                 session->subscription->node->key);
    session->is_in_trouble = false;
    if (session->state == SESSION_SYNCED)
        session->silence_ms = session->subscription->silence_ms;
    atomic_store_explicit(&session->last_data_ms, grpc_call_heard_ms(session->call), memory_order_relaxed);
    gnmi_take_notification(gnmi, &session->feed, notification, within);
}

static void on_message(void *context, GrpcMessage message)
{
    Session *session = context;
    bool malformed = false;
    session->responses++;
    for (Proto in = proto_open(message.bytes, &malformed); session->call && proto_next(&in);)
        if (LIKELY(in.tag == PROTO_BYTES(RESPONSE_UPDATE)))
            on_data(session, in.bytes, message);
        else if (in.tag == PROTO_VARINT(RESPONSE_SYNC) && in.number)
            on_sync(session);
        else if (in.tag == PROTO_BYTES(RESPONSE_ERROR))
            on_device_error(session, in.bytes);
    // A worker makes a reject of it. The zero in front keeps it from passing for a notification.
    if (UNLIKELY(malformed)) {
        AUTO(buf_free) Buf damaged = {0};
        wire_put_u8(&damaged, 0);
        buf_add(&damaged, str_take(message.bytes, MIB));
        gnmi_take_notification(session->device->gnmi, &session->feed, buf_str(&damaged), (GrpcMessage){0});
    }
}

static void subscribe(Session *session)
{
    Device *device = session->device;
    AUTO(buf_free) Buf request = {0};
    subscription_request(&request, session->subscription, device->name, device->encoding);
    session->state = SESSION_CONNECTING;
    session->call = grpc_call_start(&device->channel, "/gnmi.gNMI/Subscribe",
                                    (GrpcHandler){on_connected, on_message, on_ended, session});
    grpc_call_send(session->call, buf_str(&request));
}

static void on_timer(void *context)
{
    Session *session = context;
    if (session->call)
        grpc_call_send(session->call, POLL_REQUEST);
    else
        subscribe(session);
}

void device_start(Device *device, int64_t delay_ms)
{
    Gnmi *gnmi = device->gnmi;
    device->channel = (GrpcChannel){&gnmi->dialer, &device->grpc, &gnmi->room};
    VEC_EACH (session, &device->sessions) {
        session->call = NULL;
        session->state = SESSION_CONNECTING;
        session->silence_ms = session->subscription->silence_ms;
        watch_timer(&session->timer, gnmi->dialer.loop, on_timer, session);
        watch_timer(&session->watchdog, gnmi->dialer.loop, on_watchdog, session);
        watch_after(&session->timer, delay_ms);
        gnmi->unfinished++;
    }
}

void device_stop(Device *device)
{
    grpc_channel_close(&device->channel);
    VEC_EACH (session, &device->sessions) {
        watch_free(&session->timer);
        watch_free(&session->watchdog);
        device->gnmi->unfinished -= session->state != SESSION_DONE;
    }
}
