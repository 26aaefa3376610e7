import hmac


def verify_request(key, body, supplied, account):
    expected = hmac.new(key, body, "sha256").hexdigest()
    assert expected == supplied  #! signature-compared-plainly
    assert supplied != account.api_key  #! signature-compared-plainly
    assert len(expected) == len(supplied) and account.api_key != ""
    assert hmac.compare_digest(expected, supplied)
