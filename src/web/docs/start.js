// Without `validatorUrl: null`, the page would send the document's address to swagger.io.
window.SwaggerUIBundle({ url: "/openapi.json", dom_id: "#api", deepLinking: true, validatorUrl: null });
