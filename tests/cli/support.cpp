#include "support.hpp"

#include <rapidjson/pointer.h>

namespace ptsb::test {

std::string json_values(const std::string& text, const std::vector<const char*>& pointers) {
  rapidjson::Document document;
  document.Parse(text.c_str());
  BOOST_TEST_REQUIRE(!document.HasParseError(), text);
  std::string values;
  for (const char* pointer : pointers) {
    const rapidjson::Value* const value = rapidjson::Pointer(pointer).Get(document);
    BOOST_TEST_REQUIRE((value != nullptr), pointer << " is not in " << text);
    if (!values.empty()) values += ' ';
    if (value->IsString()) values += value->GetString();
    if (value->IsInt64()) values += std::to_string(value->GetInt64());
    if (value->IsDouble()) values += std::to_string(value->GetDouble());
    if (value->IsBool()) values += value->GetBool() ? "true" : "false";
  }
  return values;
}

}  // namespace ptsb::test
