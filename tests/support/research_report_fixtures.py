"""Small research reports, and a scripted LLM that extracts research paths from them by keyword."""

import re

REVERSAL = "Investors overreact to sharp moves. Sum the returns of the last 5 days; the largest losers should rebound."
VOLUME = "Attention brings buyers who soon leave. Compare recent volume with its norm; busy stocks should lag."
PROSE = "Stocks that fell sharply over the past week tend to rebound in the week that follows."


def respond_as_reader(request):
    """Drop fragments that mention earnings.

    Extract VOLUME from those that mention volume, and REVERSAL from the rest.
    """
    fragment = request.user.partition("<fragment>")[2]
    if request.schema_name == "Eligibility":
        verdict = "drop" if "earnings" in fragment else "keep"
        return {"reason": f"Reason to {verdict}.", "verdict": verdict}
    if request.schema_name == "MinedPaths":
        page = int(re.findall(r'<page number="(\d+)">', fragment)[-1])
        text, family = (VOLUME, "B9") if "volume" in fragment else (REVERSAL, "B2")
        return {"paths": [{"text": text, "family": family, "page": page}]}
    return {"reason": "Closest.", "archetype": "C901" if VOLUME in request.user else "C201"}


def create_pdf(*pages, trailer=""):
    """Return a PDF with one page for each text in `pages`."""
    page_references = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{page_references}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for page in pages:
        stream = "BT /F1 9 Tf 20 780 Td 12 TL " + " ".join(f"({line}) '" for line in page.splitlines()) + " ET"
        objects += [
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Resources << /Font << /F1 3 0 R >> >> "
            f"/Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    objects.append("<< /CreationDate (D:20190304120000Z) >>")
    body, offsets = "%PDF-1.4\n", ""
    for number, pdf_object in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{pdf_object}\nendobj\n"
    size = len(objects) + 1
    return (
        f"{body}xref\n0 {size}\n0000000000 65535 f \n{offsets}trailer\n"
        f"<< /Size {size} /Root 1 0 R /Info {size - 1} 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF"
    ).encode()


_PASSWORD_HASHES = f"/O <{'11' * 32}> /U <{'22' * 32}>"
ENCRYPTED_PDF = create_pdf(
    PROSE, trailer=f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 {_PASSWORD_HASHES} >> /ID [<00> <00>]"
)
