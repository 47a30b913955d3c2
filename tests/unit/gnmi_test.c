#include "codec/compress.h"
#include "net/client/grpc_reader.h"
#include "sources/gnmi/notification.h"

#include "test.h"

#include <endian.h>

static const char *through_the_wire(const char *text)
{
    static Error err;
    GnmiPath path;
    if (!gnmi_path_parse(&path, scratch, str_of(text), &err))
        return err.text;
    Buf wire = {.arena = scratch}, printed = wire;
    gnmi_path_write(&wire, 1, &path);
    bool malformed = false;
    Proto in = proto_open(buf_str(&wire), &malformed);
    assert_true(proto_next(&in));
    gnmi_path_read(&path, scratch, in.bytes, &malformed);
    gnmi_path_print(&printed, &path);
    return buf_text(&printed);
}

TEST(gnmi_paths_are_read_as_gnmic_reads_them)
{
    assert_string_equal(through_the_wire("oc:/a//b[z=1/1][k=\"x=y\"]/"), "oc:/a/b[k=\"x=y\"][z=1/1]");
    assert_string_equal(through_the_wire("mod:a/b"), "mod:a/b");
    assert_string_equal(through_the_wire("/"), "");
    expect_contains(through_the_wire("/a[k=1"), "is not closed");
    expect_contains(through_the_wire("/a[k=]"), "[name=value]");
    expect_contains(through_the_wire("/a]"), "expected");
}

// Unless the damage passes for a prefix that is itself damaged.
TEST(gnmi_damage_to_a_notification_never_costs_the_updates_before_it)
{
    enum { UPDATES = 20 };
    Buf whole = {.arena = scratch};
    size_t ends[UPDATES];
    GnmiPath path;
    assert_true(gnmi_path_parse(&path, scratch, STR("/a[k=v]/b"), &(Error){0}));
    for (size_t i = 0; i < UPDATES; i++) {
        size_t update = proto_begin(&whole, NOTIFICATION_UPDATE);
        gnmi_path_write(&whole, 1, &path);
        size_t value = proto_begin(&whole, 3);
        proto_put_bytes(&whole, 11, STR("{\"x\":[1,{\"y\":null}]}"));
        proto_end(&whole, value);
        proto_end(&whole, update);
        ends[i] = whole.len;
    }
    for (int round = 0; round < 2000; round++) {
        char *bytes = arena_text(scratch, buf_str(&whole));
        size_t at = test_random(whole.len), intact = 0, read = 0;
        bytes[at] = (char)test_random(256);
        while (ends[intact] <= at)
            intact++;
        Notification note;
        GnmiEvent event;
        notification_open(&note, scratch, (Str){bytes, whole.len}, object_new(scratch, 0));
        while (notification_next(&note))
            read += notification_event(&note, &event, &(Error){0}) && event.values.count == 2;
        assert_true(read >= intact || (note.malformed && read == 0));
    }
}

static void keep_message(void *all, GrpcMessage message) { wire_put_str(all, message.bytes); }

TEST(grpc_messages_are_the_same_however_they_are_cut_zipped_or_kept)
{
    Buf stream = {.arena = scratch}, sent = stream, got = stream;
    for (int i = 0; i < 60; i++) {
        Buf message = {.arena = scratch}, zipped = message;
        for (size_t len = test_random((uint64_t)1 << test_random(18)); len > 0; len--)
            buf_add_char(&message, (char)test_random(3));
        bool is_zipped = test_random(2);
        if (is_zipped)
            compress_bytes(&zipped, COMPRESSION_GZIP, 1, buf_str(&message));
        wire_put_u8(&stream, is_zipped);
        wire_put_u32(&stream, htobe32((uint32_t)(is_zipped ? zipped : message).len));
        buf_add(&stream, buf_str(is_zipped ? &zipped : &message));
        wire_put_str(&sent, buf_str(&message));
    }
    GrpcRoom room = {MIB, 20000, test_folder()};
    GrpcReader reader = {&room};
    for (Str rest = buf_str(&stream), part; rest.len > 0; rest = str_skip(rest, part.len)) {
        part = str_take(rest, 1 + test_random((uint64_t)1 << test_random(15)));
        assert_true(grpc_reader_feed(&reader, part, keep_message, &got, &(Error){0}));
    }
    assert_true(str_eq(buf_str(&got), buf_str(&sent)) && !grpc_reader_is_midway(&reader));
    assert_int_equal(room.free_bytes, 20000);
}

TEST(grpc_a_zipped_message_is_held_to_the_limit_too)
{
    Buf stream = {.arena = scratch};
    buf_add(&stream, STR("\1\0\0\0\0"));
    compress_bytes(&stream, COMPRESSION_GZIP, 9, (Str){arena_zeroed(scratch, MIB), MIB});
    memcpy(stream.ptr + 1, &(uint32_t){htobe32((uint32_t)stream.len - 5)}, 4);
    GrpcReader reader = {&(GrpcRoom){100000, MIB, test_folder()}};
    Error err;
    assert_false(grpc_reader_feed(&reader, buf_str(&stream), keep_message, NULL, &err));
    expect_contains(err.text, "above the limit");
    grpc_reader_reset(&reader);
}
