// Formats that nest.
#include "vrl/stdlib/parse.h"

#include "codec/cbor.h"
#include "codec/ruby_hash.h"
#include "codec/xml.h"
#include "codec/yaml.h"

static Value vrl_parse_yaml(Call *call, const Value *args)
{
    Value document;
    return yaml_parse(call->arena, as_str(args[0]), &document, call->err) ? document : value_failed();
}

static Value vrl_parse_cbor(Call *call, const Value *args)
{
    Value item;
    return cbor_parse(call->arena, as_str(args[0]), &item, call->err) ? item : value_failed();
}

static Value vrl_parse_ruby_hash(Call *call, const Value *args)
{
    Value hash;
    return ruby_hash_parse(call->arena, call_text(call, args[0]), &hash, call->err) ? hash : value_failed();
}

static Value vrl_parse_xml(Call *call, const Value *args)
{
    XmlOptions options = {
        .trims = as_bool(args[1]),
        .keeps_attributes = as_bool(args[2]),
        .attribute_prefix = call_text(call, args[3]),
        .text_key = call_text(call, args[4]),
        .always_uses_text_key = as_bool(args[5]),
        .reads_booleans = as_bool(args[6]),
        .reads_null = as_bool(args[7]),
        .reads_numbers = as_bool(args[8]),
    };
    Value document;
    return xml_parse(call->arena, call_text(call, args[0]), &options, &document, call->err) ? document : value_failed();
}

static void refine_xml(CallSite *site)
{
    site->result = type_with(type_object(site->types, NULL, 0, type_of(K_OBJECT)), K_STRING);
}

// clang-format off
static const Function functions[] = {
    {"parse_yaml", "Reads a YAML document.", vrl_parse_yaml, K_JSON,
     PARAMS({"value", K_STRING}), .fallible = true, .refine = refine_json,
     EXAMPLE(parse_yaml!("ports: [80, 443]\ntls: true"), {"ports": [80, 443], "tls": true})},
    {"parse_cbor", "Reads a CBOR item.", vrl_parse_cbor, K_JSON,
     PARAMS({"value", K_STRING}), .fallible = true, .refine = refine_json,
     EXAMPLE(parse_cbor!(decode_base16!("a1626964820102")), {"id": [1, 2]})},
    {"parse_ruby_hash", "Reads a hash as Ruby prints it.", vrl_parse_ruby_hash, K_OBJECT,
     PARAMS({"value", K_STRING}), .fallible = true, .items = K_JSON & ~K_INT,
     EXAMPLE(parse_ruby_hash!("{:id => 7, \"tags\" => [:new, nil]}"), {"id": 7.0, "tags": ["new", null]})},
    {"parse_xml", "Reads an XML document; repeated elements form an array.", vrl_parse_xml, K_OBJECT | K_STRING,
     PARAMS({"value", K_STRING}, {"trim", K_BOOL, "true"}, {"include_attr", K_BOOL, "true"},
            {"attr_prefix", K_STRING, "\"@\""}, {"text_key", K_STRING, "\"text\""},
            {"always_use_text_key", K_BOOL, "false"}, {"parse_bool", K_BOOL, "true"}, {"parse_null", K_BOOL, "true"},
            {"parse_number", K_BOOL, "true"}),
     .fallible = true, .refine = refine_xml,
     EXAMPLE(parse_xml!("<order id='7'><item>tea</item><item>jam</item><total>4.5</total></order>"),
             {"order": {"@id": "7", "item": ["tea", "jam"], "total": 4.5}})},
    {0},
};
// clang-format on

const FunctionGroup parse_document_functions = {"Parse", functions};
