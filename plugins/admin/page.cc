#include "page.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "page_text.h"
#include "words.h"

namespace synod::admin {
namespace {

// How a Content-Security-Policy names an inline script or style.
std::string PolicyHash(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::array<unsigned char, 2 * SHA256_DIGEST_LENGTH> base64{};
  EVP_EncodeBlock(base64.data(), digest.data(), digest.size());
  return Cat("'sha256-", base64.data(), "'");
}

}  // namespace

Response StatusPage() {
  std::string page(kPageHtml);
  page.insert(page.find("</style>"), kPageStyle);
  page.insert(page.rfind("</script>"), kPageScript);
  const std::string policy =
      Cat("default-src 'none'; script-src ", PolicyHash(kPageScript), "; style-src ",
          PolicyHash(kPageStyle), "; connect-src 'self'; img-src data:; base-uri 'none'; ",
          "form-action 'none'; require-trusted-types-for 'script'");
  return {200, "text/html; charset=utf-8", page, {{"Content-Security-Policy", policy}}};
}

}  // namespace synod::admin
